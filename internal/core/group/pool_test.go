package group_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/core/steps"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/simulation"
)

// newPool is a pool of the groups a, b and c, each with a max of 4. Only its workers are still to be started.
func newPool(t *testing.T) (pool, a, b, c *world) {
	t.Parallel()
	a = newWorld(t, simulation.Naming)
	b, c = &world{a.World, a.AddGroup("b", simulation.Keyless)}, &world{a.World, a.AddGroup("c", simulation.Counting)}
	a.Settings.Max, b.Settings.Max, c.Settings.Max = 4, 4, 4
	return &world{a.World, a.AddPool("p", a.Group, b.Group, c.Group)}, a, b, c
}

// expectIn checks the groups of a result's nodes. The first member is named g.
func (w *world) expectIn(result events.Result, want string) {
	var groups []string
	for _, node := range result.Nodes {
		groups = append(groups, node.Group)
	}
	got := strings.Join(groups, "")
	w.expect(got == want, fmt.Sprintf("nodes in %q, not %q", want, got))
}

func TestAPoolFillsInOrderAndShrinksFromTheLastMember(t *testing.T) {
	p, a, b, c := newPool(t)
	a.Cloud.Stock = 2
	p.begin(0)
	first := p.await(p.claim("ci", "x", 7), "")
	p.expectIn(first, "ggbbbbc")
	p.equal("added", first.AddedCount, 7)
	p.expect(p.Record().Shares.PassedOver["g"].Reason == events.OutOfStock, "status to say why the first was passed over")
	p.expectIn(p.await(p.claim("ci", "x", 4), ""), "ggbb")
	p.expectIn(p.await(p.claim("ci", "x", 4), ""), "ggbb")
	p.expect(p.await(p.release("ci", "x"), "").Changed, "the release to end the claim")
	a.settleAt(0, 2)
	b.settleAt(0, 4)
	c.settleAt(0, 1)
}

func TestAPoolSpillsAtOnceWhateverStopsAMember(t *testing.T) {
	for name, stop := range map[string]func(*world){
		"stock":  func(w *world) { w.Cloud.Stock = 0 },
		"quota":  func(w *world) { w.Cloud.Fail(steps.Grow, 100, simulation.Fault{Kind: providers.Quota}) },
		"errors": func(w *world) { w.Cloud.Fail(steps.Grow, 100, simulation.Fault{Kind: providers.Transient}) },
		"outage": func(w *world) { w.Cloud.Fail(simulation.ListCall, 100, simulation.Fault{Kind: providers.Transient}) },
		"max":    func(w *world) { w.await(w.add(4), "") },
		"pause":  func(w *world) { w.await(w.Send(events.Request{Action: events.Pause, TTL: time.Hour}), "") },
		"limit":  func(w *world) { w.Settings.Limits.Nodes, w.Others.Nodes = 1, 1; w.Poke() },
	} {
		t.Run(name, func(t *testing.T) {
			p, a, b, _ := newPool(t)
			p.begin(0)
			stop(a)
			id := p.claim("ci", "x", 2)
			p.expect(p.RunUntil(3*time.Second, func() bool { return len(b.Cloud.Machines) == 2 }), "the next member to be asked at once")
			p.expectIn(p.await(id, ""), "bb")
		})
	}
}

func TestAPoolDoesNotSpillWhileAnOutcomeIsUnknown(t *testing.T) {
	p, a, b, _ := newPool(t)
	a.Cloud.Lag = 25 * time.Second
	p.begin(0)
	a.Cloud.Fail(steps.Grow, 6, lostAnswer)
	id := p.claim("ci", "x", 2)
	p.Run(5 * time.Second)
	p.Crash()
	p.Start()
	p.expectIn(p.await(id, ""), "gg")
	p.equal("machines in the next member", len(b.Cloud.Machines), 0)
}

func TestAnAtomicClaimTakesAllFromOneMember(t *testing.T) {
	p, a, _, _ := newPool(t)
	a.Cloud.Stock = 2
	p.begin(0)
	p.expectIn(p.await(p.Send(events.Request{Action: events.Claim, Name: "x", Count: 3, Atomic: true}), ""), "bbb")
	p.Run(time.Minute)
	p.equal("machines left in the first", len(a.Cloud.Live()), 0)
}

func TestAPoolThatNobodyCanFillKeepsWhatItGotAndSaysWhy(t *testing.T) {
	p, a, b, c := newPool(t)
	a.Cloud.Stock, b.Cloud.Stock = 1, 0
	c.Cloud.Fail(steps.Grow, 100, simulation.Fault{Kind: providers.Quota})
	p.begin(0)
	result := p.await(p.claim("ci", "x", 3), events.OutOfStock)
	p.expectIn(result, "g")
	p.expect(strings.HasPrefix(result.Message, "1 of 3 nodes delivered: g: sold out; b: sold out; c: "), "each member's cause in "+result.Message)
	a.Cloud.Stock = 10
	p.Run(10 * time.Minute)
	p.equal("machines, as none trickles in", len(a.Cloud.Machines), 1)
}

func TestAFullPoolsClaimWaitsForRoom(t *testing.T) {
	p, _, _, _ := newPool(t)
	p.begin(0)
	p.await(p.claim("ci", "all", 12), "")
	id := p.claim("ci", "next", 1)
	p.Run(15 * time.Minute)
	p.expect(p.Results[id].ID == "", "it to wait")
	p.claim("ci", "all", 11)
	p.expectIn(p.await(id, ""), "c")
	p.await(p.claim("ci", "huge", 13), events.OutOfBounds)
	p.await(p.add(1), events.Invalid)
}

func TestALostNodeIsMadeGoodFromTheFirstMemberThatCanAndADoneIsNot(t *testing.T) {
	p, a, b, _ := newPool(t)
	a.Cloud.Stock, b.Settings.ResyncInterval = 0, time.Minute
	b.CheckIn(2 * time.Minute)
	p.begin(0)
	p.expectIn(p.await(p.claim("ci", "x", 3), ""), "bbb")
	a.Cloud.Stock = 10
	p.Run(10 * time.Minute)
	b.Cloud.DeleteOutside(b.Cloud.Machine("n1"))
	b.Finish(b.Cloud.Machine("n2"))
	p.Run(3 * time.Minute)
	a.expectLive("n1")
	b.expectLive("n3")
	p.equal("the claim", p.Record().Demand.Target(), 2)
}

func TestAnInterruptedNodeIsDrainedAndReplacedAtOnceFromElsewhere(t *testing.T) {
	for _, warn := range []bool{true, false} {
		t.Run(fmt.Sprint("warned ", warn), func(t *testing.T) {
			p, a, b, _ := newPool(t)
			a.Settings.ResyncInterval = time.Minute
			a.DrainOverNATS()
			p.begin(0)
			p.await(p.claim("ci", "x", 1), "")
			spot := a.Cloud.Machine("n1")
			a.Interrupt(spot, warn)
			p.Run(2 * time.Second)
			p.expect(!warn || (len(b.Cloud.Machines) == 1 && spot.Asks > 0), "the successor and the drain to begin at once")
			p.Run(5 * time.Minute)
			a.expectLive()
			b.expectLive("n1")
			last := a.Entries()[4]
			p.expect(last.Cause == events.CauseInterrupted && last.Pool == "p" && last.Claim == "x", fmt.Sprintf("another entry than %+v", last))
		})
	}
}

func TestAPoolsReleaseRemovesTheNodesThatItNamesAndItsClaimsExpire(t *testing.T) {
	p, a, b, _ := newPool(t)
	a.Settings.Max, b.Settings.ScaleDownDelay = 1, time.Hour
	p.begin(0)
	p.await(p.claim("ci", "x", 3), "")
	own := b.await(b.claim("ci", "x", 1), "").Nodes[0].ID
	released := p.await(p.release("ci", "x", "n2"), "")
	p.expect(len(released.Removed) == 1 && released.Removed[0].Group == "b", "the node's group in the result")
	b.expectLive("n1", own)
	p.await(p.release("ci", "x", "nobody"), events.UnknownNode)

	p.await(p.Send(events.Request{Action: events.Claim, Name: "y", Count: 1, TTL: time.Minute}), "")
	p.Run(2 * time.Minute)
	entries := a.Entries()
	p.expect(entries[len(entries)-1].Cause == events.CauseExpired, "the share to end with its claim")
}

func TestAMemberGivesAsMuchAsItsCloudsOwnBoundsAllow(t *testing.T) {
	t.Parallel()
	a := newWorld(t, simulation.Token)
	b := a.AddGroup("b", simulation.Naming)
	a.Cloud.Bounds = &providers.Bounds{Max: 2}
	p := &world{a.World, a.AddPool("p", a.Group, b)}
	p.Start()
	p.expectIn(p.await(p.claim("ci", "x", 3), ""), "ggb")
}
