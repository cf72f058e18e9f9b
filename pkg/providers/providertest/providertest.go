// Package providertest is the suite that every provider passes.
//
// It calls a provider as a worker would, and judges by the back end's own inventory. It holds the provider to
// the [providers.Capabilities] that it declares, and allows for slow boots and lagging lists.
//
//	func TestProvider(t *testing.T) {
//		providertest.Run(t, func(t *testing.T) providertest.Harness {
//			cloud := startSimulator(t)
//			return providertest.Harness{Driver: Driver(), Account: cloud.account, Groups: cloud.groups, Inventory: cloud.ids}
//		})
//	}
package providertest

import (
	"testing"

	"github.com/scaler/scaler/pkg/providers"
)

// Harness is a provider and a back end of its own. The first four fields are required; a case that needs one of
// the others runs only if it is set.
type Harness struct {
	Driver providers.Driver
	// Account gets the suite's own Gate. Its SettleTime must cover the back end's lag. Keep it short: it is also how
	// long the suite watches for a machine too many, several times in each case.
	Account providers.Account
	// Groups are two empty groups of the account, each with room for at least 10 nodes and for PageSize + 3.
	Groups [2]providers.Group
	// Inventory returns the ids of the group's machines, booting ones included and those on their way out not.
	// It asks the back end itself, never the provider, and does not lag.
	Inventory func(providers.Group) []string

	// Parallel lets the cases run side by side. Leave it unset if making a Harness calls t.Setenv.
	Parallel bool
	// PageSize is the most nodes that the provider lists or changes in one request.
	PageSize int
	// Requests returns how many requests the cloud's API has received.
	Requests func() int
	// LoseReply makes the next request that creates or deletes machines take effect and lose its reply.
	LoseReply func()
	// SetStock lets an empty group, or one that is sold out, get at most left more machines.
	// It returns the group to use from then on, which differs only where stock is part of the spec.
	SetStock func(group providers.Group, left int) providers.Group
	// BreakCredential makes the back end reject the account's credential from now on.
	BreakCredential func()
	// BreakPage makes every page of a node list but the first fail from now on. It needs PageSize.
	BreakPage func()
	// UserData returns the user data that a machine was made with, from the back end itself. It needs OwnUserData,
	// and Groups whose specs ask for the machine's token, as with {{scaler.token}}.
	UserData func(group providers.Group, id string) string
	// Secrets are strings that no error, node or detail may contain.
	Secrets []string
}

// Run runs the suite, a subtest for each case. It calls newHarness once to see which cases apply, and then once for
// each, and needs a fresh back end each time.
func Run(t *testing.T, newHarness func(t *testing.T) Harness) {
	t.Helper()
	probe := newSession(t, newHarness(t))
	for _, c := range cases {
		if c.applies != nil && !c.applies(probe) {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			if probe.Parallel {
				t.Parallel()
			}
			c.check(t, newHarness(t))
		})
	}
}

type testCase struct {
	name    string
	run     func(*session)
	applies func(*session) bool
}

func (c testCase) check(t reporter, h Harness) {
	s := newSession(t, h)
	c.run(s)
	if sent, admitted := s.requests()-s.earlierRequests, s.admitted.Load(); int64(sent) > admitted {
		t.Fatalf("the provider sent %d requests on %d admissions", sent, admitted)
	}
}

var cases = []testCase{
	{name: "declaration", run: declaration, applies: func(s *session) bool { return s.Driver.Can != nil }},
	{name: "empty group", run: emptyGroup},
	{name: "grow", run: growTwice},
	{name: "unique stable ids", run: uniqueStableIDs},
	{name: "repeated grow", run: repeatedGrow},
	{name: "racing sends of one step", run: racingSends, applies: func(s *session) bool { return s.can().TakesKey }},
	{name: "a token for each machine", run: ownTokens, applies: func(s *session) bool { return s.can().OwnUserData }},
	{name: "concurrent calls", run: concurrentCalls},
	{name: "groups are isolated", run: isolatedGroups},
	{name: "more than a page", run: moreThanAPage, applies: func(s *session) bool { return s.PageSize > 0 }},
	{name: "grow never lowers a count", run: growNeverLowers},
	{name: "remove exactly the named", run: removeNamed},
	{name: "repeated remove", run: repeatedRemove},
	{name: "remove a stranger", run: removeStranger},
	{name: "remove another group's node", run: removeFromOtherGroup},
	{name: "withdraw costs no node", run: withdrawKeepsNodes, applies: (*session).counts},
	{name: "cancelled context", run: cancelledContext},
	{name: "admission refused", run: admissionRefused},
	{name: "sold out", run: soldOut(0), applies: func(s *session) bool { return s.SetStock != nil }},
	{name: "partial delivery", run: soldOut(2), applies: func(s *session) bool { return s.SetStock != nil }},
	{name: "lost reply", run: lostReply, applies: func(s *session) bool { return s.LoseReply != nil }},
	{name: "broken credential", run: brokenCredential, applies: func(s *session) bool { return s.BreakCredential != nil }},
	{name: "broken page", run: brokenPage, applies: func(s *session) bool { return s.BreakPage != nil }},
}

// declaration checks what needs no call. The other cases show whether the provider lives up to the rest.
func declaration(s *session) {
	switch can := *s.Driver.Can; {
	case can.KeepsCount && !s.counts():
		s.t.Fatalf("the driver declares KeepsCount, but its provider is no Withdrawer")
	case can.TakesKey && s.Driver.Keyless:
		s.t.Fatalf("the driver declares TakesKey, but is Keyless")
	case can.KeepsCount && can.NamesMachines:
		s.t.Fatalf("the driver declares NamesMachines, but a cloud that keeps a count names them itself")
	case can.OwnUserData && !can.NamesMachines:
		s.t.Fatalf("the driver declares OwnUserData, which needs NamesMachines")
	}
}
