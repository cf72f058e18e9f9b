package providertest

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/scaler/scaler/pkg/providers"
)

// verdict collects what a case would have told testing.T.
type verdict struct {
	*testing.T
	mu       sync.Mutex
	failures []string
}

func (v *verdict) Errorf(format string, args ...any) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.failures = append(v.failures, fmt.Sprintf(format, args...))
}

func (v *verdict) Fatalf(format string, args ...any) {
	v.Errorf(format, args...)
	runtime.Goexit()
}

// judge runs one case on a fake clock and returns its failures.
func judge(t *testing.T, c testCase, h Harness) (failures string) {
	synctest.Test(t, func(t *testing.T) {
		v := &verdict{T: t}
		var running sync.WaitGroup
		running.Go(func() { c.check(v, h) })
		running.Wait()
		failures = strings.Join(v.failures, "\n")
	})
	return failures
}

func TestSoundProvidersPass(t *testing.T) {
	ran := map[string]bool{}
	for _, style := range []style{named, keyless, counting, carrying} {
		truth := &providers.Capabilities{NamesMachines: style != counting, TakesKey: style != keyless, KeepsCount: style == counting, OwnUserData: style == carrying}
		for _, can := range []*providers.Capabilities{nil, truth} {
			probe := newSession(t, declaring(style, can))
			for _, c := range cases {
				if c.applies != nil && !c.applies(probe) {
					continue
				}
				ran[c.name] = true
				if failures := judge(t, c, declaring(style, can)); failures != "" {
					t.Errorf("a sound %s provider that declares %+v fails %q: %s", style, can, c.name, failures)
				}
			}
		}
	}
	if len(ran) != len(cases) {
		t.Errorf("only %d of %d cases ran", len(ran), len(cases))
	}
}

func TestBrokenProvidersFail(t *testing.T) {
	for _, broken := range []struct {
		style             style
		flaw, fails, with string
	}{
		{named, "forgets its steps", "repeated grow", "has 9 machines, want 3"},
		{named, "forgets its steps", "racing sends of one step", "has 12 machines, want 3"},
		{keyless, "forgets its steps", "lost reply", "has 6 machines, want 3"},
		{keyless, "takes silence for failure", "lost reply", "kind transient"},
		{named, "lists the whole account", "groups are isolated", "the provider lists"},
		{named, "reads one page", "more than a page", "the provider lists"},
		{named, "keeps a partial list", "broken page", "10 of 13 nodes and no error"},
		{named, "removes the oldest", "remove exactly the named", "wrong nodes"},
		{named, "removes the oldest", "remove a stranger", "has 0 machines, want 3"},
		{named, "removes from any group", "remove another group's node", "has 1 machines, want 2"},
		{named, "hides a partial delivery", "partial delivery", "receipt of a sold-out step"},
		{named, "ignores its context", "cancelled context", "went ahead"},
		{named, "ignores the gate", "admission refused", "went ahead"},
		{named, "sends unadmitted requests", "grow", "admissions"},
		{named, "quotes its token", "broken credential", "holds Secrets[0]"},
		{named, "does not classify", "broken credential", "want kind auth"},
		{carrying, "knows no slots", "a token for each machine", "slot 0, which is taken"},
		{carrying, "counts slots from 1", "a token for each machine", "slot 3, which is taken or not one"},
		{carrying, "has other slots in receipts", "a token for each machine", "where lists have"},
		{carrying, "shares one token", "a token for each machine", "lacks the token of its slot"},
		{carrying, "gives out every token", "a token for each machine", "has another's"},
		{carrying, "quotes a node's token", "a token for each machine", "holds a node's token"},
		{counting, "sets the count blindly", "grow never lowers a count", "has 2 machines, want 3"},
		{counting, "decrements for every id", "repeated remove", "has 1 machines, want 3"},
		{counting, "leaves the count", "remove exactly the named", "has 4 machines, want 2"},
		{counting, "withdraws nothing", "sold out", "still undelivered"},
		{counting, "withdraws booting machines", "withdraw costs no node", "has 3 machines, want 5"},
	} {
		t.Run(broken.flaw, func(t *testing.T) {
			c := cases[slices.IndexFunc(cases, func(c testCase) bool { return c.name == broken.fails })]
			if failures := judge(t, c, newCloud(broken.style, broken.flaw)); !strings.Contains(failures, broken.with) {
				t.Errorf("%q reported %q, want %q", c.name, failures, broken.with)
			}
		})
	}
}

// declaring is a sound provider that says nothing of itself but can, unless that is nil.
func declaring(style style, can *providers.Capabilities) Harness {
	h := newCloud(style, "")
	h.Driver.Can, h.Driver.Keyless = can, h.Driver.Keyless && can == nil
	if can == nil {
		h.UserData = nil
	}
	return h
}

func TestAProviderFromBeforeSlotsPasses(t *testing.T) {
	h := newCloud(carrying, "knows no slots")
	h.UserData = nil
	if failures := judge(t, testCase{run: ownTokens}, h); failures != "" {
		t.Error(failures)
	}
}

func TestFalseDeclarationsFail(t *testing.T) {
	for _, lie := range []struct {
		style       style
		can         providers.Capabilities
		fails, with string
	}{
		{keyless, providers.Capabilities{TakesKey: true}, "repeated grow", "has 9 machines, want 3"},
		{named, providers.Capabilities{TakesKey: true, KeepsCount: true}, "declaration", "no Withdrawer"},
		{counting, providers.Capabilities{TakesKey: true}, "grow", "needs KeepsCount"},
		{counting, providers.Capabilities{TakesKey: true, KeepsCount: true, NamesMachines: true}, "grow", "the receipt names []"},
		{counting, providers.Capabilities{TakesKey: true, KeepsCount: true, OwnUserData: true}, "declaration", "needs NamesMachines"},
	} {
		c := cases[slices.IndexFunc(cases, func(c testCase) bool { return c.name == lie.fails })]
		if failures := judge(t, c, declaring(lie.style, &lie.can)); !strings.Contains(failures, lie.with) {
			t.Errorf("a %s provider that declares %+v: %q reported %q, want %q", lie.style, lie.can, c.name, failures, lie.with)
		}
	}
}
