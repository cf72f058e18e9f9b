package main

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// sidelines are the stories that have groups of their own, by the ends of those groups' names.
var sidelines = map[string][]story{
	lateGroup: {{"late create", take.late}},
	sideGroup: {
		{"fallback", take.fallback}, {"outside: a node of the base goes", take.baseLoses},
		{"outside: a node appears", take.baseGains}, {"outside: a claim's node goes", take.claimLoses},
	},
	timedGroup: {{"schedule", take.schedule}},
}

// late has a create's connection break, and its machine come within settleTime. A key must then make the resend harmless,
// or the resend must wait. scaler would remove a twin by itself, so only the cloud's log shows it.
func (t take) late() {
	began, before := time.Now(), len(t.cloud.History(t.name).Made)
	injection := t.cloud.Inject(simkit.Fault{On: simkit.Create, Mentions: t.name, Do: simkit.Late})
	holding, letGo := context.WithCancel(t.ctx)
	defer letGo()
	delay, broken := between(t.random, settleTime*2/5, settleTime*3/5), make(chan time.Time, 1)
	go func() {
		defer injection.Release()
		select {
		case <-injection.Reached():
			broken <- time.Now()
			pause(holding, delay)
		case <-holding.Done(): // Another fault took the create, and none followed.
			broken <- time.Time{}
		}
	}()
	added := t.do(events.Request{Action: events.Add, Count: 1})
	letGo()
	pause(t.ctx, settleTime/2)
	// A twin is allowed if lists could not show the create in time after all, or if a frozen worker woke and sent an old one.
	log, broke := t.cloud.History(t.name), <-broken
	if made := log.Made[before:]; len(made) > 1 && !t.thaws.since(began.Add(-settleTime)) {
		first := log.MadeAt[made[0]].Sub(cmp.Or(broke, log.MadeAt[made[0]]))
		t.expect(first > settleTime-2*listLag, "an add of 1 made %q, the first %s after its connection broke", made, first)
	}
	if t.clear(added.TargetAfter); broke.IsZero() {
		t.settle(nil)
		runtime.Goexit() // No create was late, so this is no pass.
	}
}

// fallback gets the first spec while that is in stock, and then more than it has. An atomic claim has one spec for all.
func (t take) fallback() {
	offer := t.cloud.scarceOffer()
	first := t.do(events.Request{Action: events.Add, Count: 1}).Added
	t.expect(len(first) == 1 && first[0].InstanceType == offer.instanceType, "with %s in stock, an add of 1 got %+v", offer.instanceType, first)
	offer.setStock(1)
	claim := claimOf("mixed", 3)
	claim.Atomic = toss(t.random)
	nodes := t.do(claim).Nodes
	scarce := func(node events.Node) bool { return node.InstanceType == offer.instanceType }
	t.expect(len(nodes) == claim.Count && (!claim.Atomic || !slices.ContainsFunc(nodes, scarce)), "%s of %d completed with %+v", kindOf(claim), claim.Count, nodes)
	offer.setStock(simkit.Unlimited)
	t.settle(idsOf(slices.Concat(first, nodes)))
	t.do(releaseOf(claim.Name))
	t.clear(1)
}

// deleteOutside is the work of the node's owner, so it has consent.
func (t take) deleteOutside(id string) {
	t.desk.hear(events.DrainRequest{Node: events.Node{ID: id}})
	t.cloud.DeleteOutside(t.name, id)
}

func (t take) awaitTarget(target int) {
	t.await("the base to follow the cloud", func() bool { return t.do(events.Request{Action: events.Add}).TargetAfter == target })
}

// baseLoses a node, which is not made again.
func (t take) baseLoses() {
	base := t.fill(2)
	lost := pick(t.random, base)
	t.deleteOutside(lost)
	t.awaitTarget(1)
	t.settle(without(base, lost))
	t.clear(1)
}

// baseGains somebody else's node, and gives none up for it.
func (t take) baseGains() {
	base := slices.Concat(t.fill(1), t.cloud.AddOutside(t.name, 1))
	t.awaitTarget(2)
	t.settle(base)
	t.clear(2)
}

// claimLoses a node, which is made again. The base stays empty.
func (t take) claimLoses() {
	claim := claimOf("job", 2)
	nodes := idsOf(t.do(claim).Nodes)
	lost := pick(t.random, nodes)
	t.deleteOutside(lost)
	t.await("a successor to "+lost, func() bool { return len(t.inventory()) == claim.Count })
	// A renewal may list the lost node until that has been made good.
	var now []string
	t.await("the claim to have the successor", func() bool {
		now = idsOf(t.do(claim).Nodes)
		return !slices.Contains(now, lost)
	})
	t.expect(len(now) == claim.Count && slices.Contains(now, without(nodes, lost)[0]), "a claim had %q, lost %s, and has %q", nodes, lost, now)
	t.settle(now)
	t.do(releaseOf(claim.Name))
	t.clear(0)
}

// schedule waits for a window to be filled and to be emptied. Faults may take a window away, but none gets its nodes
// twice, or loses one before its end.
func (t take) schedule() {
	window := func(at time.Time) time.Time { return at.Add(clockSlack).Truncate(time.Minute) }
	for _, size := range []int{scheduled, 0} {
		t.await("the group to follow its schedule", func() bool {
			log, made := t.cloud.History(t.name), map[time.Time]int{}
			for id, at := range log.MadeAt {
				made[window(at)]++
				t.expect(made[window(at)] <= scheduled, "the window of %s made too many machines", window(at).Format(time.TimeOnly))
				gone, deleted := log.DeletedAt[id]
				t.expect(!deleted || gone.Sub(window(at)) > windowTime-clockSlack, "%s was deleted inside its window", id)
			}
			due := 0
			if time.Since(time.Now().Truncate(time.Minute)) < windowTime {
				due = scheduled
			}
			follows := len(t.inventory()) == due
			select {
			case <-t.stop:
				if follows && len(log.Made) > 0 {
					runtime.Goexit() // The next edge is too far off to wait for.
				}
			default:
			}
			return follows && due == size
		})
	}
}
