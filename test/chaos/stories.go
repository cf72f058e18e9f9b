package main

import (
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// Each story ends with a target of 0.
var stories = []story{
	{"replace", take.replace}, {"cancel", take.cancel}, {"pause", take.pause}, {"atomic", take.atomic},
	{"drain", take.drain}, {"partial", take.partial}, {"protect", take.protect}, {"account limit", take.limit},
	{"dry run", take.dryRun}, {"deadline and until", take.times},
}

const completed events.Reason = ""

// clockSlack allows for scaler's clock being NATS's, as well as it can read that.
const clockSlack = time.Second

func claimOf(name string, count int) events.Request {
	return events.Request{Action: events.Claim, Source: claimant, Name: name, Count: count, TTL: claimTTL}
}

func releaseOf(name string) events.Request {
	return events.Request{Action: events.Release, Source: claimant, Name: name}
}

// replace rolls one node, all, or all but a protected and a claimed one. Each goes once, and after its successor has come.
func (t take) replace() {
	base := t.fill(2)
	request, rolled, reason := events.Request{Action: events.Replace}, base, completed
	switch t.random.IntN(3) {
	case 0:
		request.Nodes, rolled = base[:1], base[:1]
	case 1:
		t.do(events.Request{Action: events.Protect, Nodes: base[1:]})
		t.settle(slices.Concat(base, idsOf(t.do(claimOf("job", 1)).Nodes)))
		rolled, reason = base[:1], events.Blocked
	}
	began, before, size := time.Now(), t.cloud.History(t.name), len(t.inventory())
	t.do(request, reason)
	after := t.cloud.History(t.name)
	made, deleted := after.Made[len(before.Made):], after.Deleted[len(before.Deleted):]
	t.expect(sameSet(deleted, rolled) && len(made) == len(rolled), "a roll of %q deleted %q and made %q", rolled, deleted, made)
	least, most := extremes(began, after)
	t.expect(least >= size && most <= size+1, "a roll of a group of %d took it from %d to %d", size, least, most)
	if reason == events.Blocked {
		t.do(events.Request{Action: events.Unprotect, Nodes: base[1:]})
		t.do(releaseOf("job"))
	}
	t.clear(2)
}

// cancel ends an add that the cloud can fill only in part. The rest must not come once it could.
func (t take) cancel() {
	t.cloud.SetStock(t.name, 1)
	id := t.start(events.Request{Action: events.Add, Count: 3})
	if toss(t.random) {
		t.await("a first machine", func() bool { return len(t.inventory()) > 0 })
		pause(t.ctx, between(t.random, 0, 2*time.Second))
	}
	t.do(events.Request{Action: events.Cancel, Request: id})
	kept := idsOf(t.end(id, events.Cancelled).Added)
	t.cloud.SetStock(t.name, simkit.Unlimited)
	t.linger()
	t.settle(kept)
	t.clear(len(kept))
}

// pause holds one direction or both. The other goes on, and what was held happens after the resume.
func (t take) pause() {
	t.fill(2)
	direction := pick(t.random, []events.Direction{events.Up, events.Down, ""})
	held, other := events.Request{Action: events.Add, Count: 1}, events.Request{Action: events.Remove, Count: 1}
	if direction == events.Down || direction == "" && toss(t.random) {
		held, other = other, held
	}
	if t.do(events.Request{Action: events.Pause, Direction: direction}); direction != "" {
		t.do(other)
	}
	before, id := t.inventory(), t.start(held)
	t.linger()
	t.has(before)
	t.stillOpen(id)
	t.do(events.Request{Action: events.Resume})
	result := t.end(id)
	t.expect(len(result.Added)+len(result.Removed) == 1, "%s added %v and removed %v", id, result.Added, result.Removed)
	t.settle(without(slices.Concat(before, idsOf(result.Added)), idsOf(result.Removed)...))
	t.clear(result.TargetAfter)
}

// atomic claims more than the cloud has, and must keep none. With stock it gets all.
func (t take) atomic() {
	claim := claimOf("all", 3)
	claim.Atomic, claim.Timeout = true, 3*time.Second
	t.cloud.SetStock(t.name, 2)
	result := t.do(claim, events.Timeout, events.Expired)
	t.expect(len(result.Nodes)+len(result.Added)+result.TargetAfter == 0, "a failed atomic claim kept %v, and left a target of %d", result.Nodes, result.TargetAfter)
	t.settle(nil)
	t.cloud.SetStock(t.name, simkit.Unlimited)
	claim.Timeout = 0
	nodes := idsOf(t.do(claim).Nodes)
	t.expect(len(nodes) == claim.Count, "an atomic claim of %d completed with %q", claim.Count, nodes)
	t.settle(nodes)
	t.do(releaseOf("all"))
	t.clear(0)
}

// drain removes one node of three. Two are busy and refuse, and the third takes its time. Then none is left that may go.
func (t take) drain() {
	nodes := t.fill(3)
	idle := pick(t.random, nodes)
	busy, remove := without(nodes, idle), events.Request{Action: events.Remove, Count: 1}
	t.desk.set(events.Refused, busy...)
	t.desk.set(pick(t.random, []events.DrainStatus{events.Draining, silence}), idle)
	id := t.start(remove)
	t.await(idle+" to be asked", func() bool { return t.desk.of(idle).asked || len(t.inventory()) < len(nodes) })
	t.linger()
	t.has(nodes)
	t.desk.set("", idle)
	t.end(id)
	t.has(busy)
	t.do(remove, events.Blocked)
	t.await("the busy nodes to be undrained", func() bool { return t.desk.of(busy[0]).undrained && t.desk.of(busy[1]).undrained })
	t.has(busy)
	t.desk.set("", busy...)
	t.clear(len(busy))
}

// partial claims more than max has room for, gets that room at once, and the rest when another claim ends.
func (t take) partial() {
	t.do(claimOf("first", 3))
	second := claimOf("second", drillMax-1)
	second.Partial = true
	id := t.start(second)
	t.await("the room to be used", func() bool { return len(t.inventory()) == drillMax })
	t.linger()
	t.stillOpen(id)
	t.do(releaseOf("first"))
	nodes := idsOf(t.end(id).Nodes)
	t.expect(len(nodes) == second.Count, "a partial claim of %d completed with %q", second.Count, nodes)
	t.settle(nodes)
	t.do(releaseOf("second"))
	t.clear(0)
}

// protect keeps a node from each way in which another source could take it. A shrink goes round it, and one that
// is atomic and cannot takes no other either.
func (t take) protect() {
	base := t.fill(3)
	kept := []string{pick(t.random, base)}
	t.do(events.Request{Action: events.Protect, Source: team, Nodes: kept})
	whole := t.do(events.Request{Action: events.Set, Atomic: true}, events.Blocked)
	t.expect(whole.TargetAfter == len(base), "an atomic set that failed left a target of %d, and removed %q", whole.TargetAfter, idsOf(whole.Removed))
	t.has(base)
	t.do(events.Request{Action: events.Remove, Count: 1})
	t.do(events.Request{Action: events.Remove, Nodes: kept}, events.Forbidden)
	t.do(events.Request{Action: events.Forget}, events.Blocked)
	t.do(events.Request{Action: events.Set}, events.Blocked)
	t.linger()
	t.has(kept)
	t.do(events.Request{Action: events.Unprotect, Source: team, Nodes: kept})
	t.clear(1)
}

// limit has two groups race for more than their account allows. Once the rival has given its room back, all of it can be had.
func (t take) limit() {
	add := events.Request{Action: events.Add, Count: drillMax - 1}
	id := t.start(add)
	theirs, err := t.rival.ask(t.ctx, add)
	t.must(err)
	ours := t.end(id, completed, events.Limit)
	t.expect(theirs.Reason == completed || theirs.Reason == events.Limit, "the rival's add failed as %s: %s", theirs.Reason, theirs.Message)
	t.expect(len(ours.Added)+len(theirs.Added) <= drillLimit, "the adds got %d and %d nodes", len(ours.Added), len(theirs.Added))
	t.settle(idsOf(ours.Added))
	emptied, err := t.rival.ask(t.ctx, events.Request{Action: events.Set})
	t.must(err)
	t.expect(emptied.Outcome == events.Completed && emptied.TargetBefore == len(theirs.Added), "the rival got %d nodes, and then: %+v", len(theirs.Added), emptied)
	t.await("the rival's room to be free", func() bool {
		return t.do(events.Request{Action: events.Set, Size: drillMax}, completed, events.Limit).Outcome == events.Completed
	})
	t.clear(drillMax)
}

// dryRun tells the target that each request would leave, and changes nothing.
func (t take) dryRun() {
	base := t.fill(2)
	for _, c := range []struct {
		events.Request
		target int
	}{{events.Request{Action: events.Set, Size: 1}, 1}, {events.Request{Action: events.Add, Count: 3}, 5}, {claimOf("job", 2), 4}} {
		c.DryRun = true
		found := t.do(c.Request).TargetAfter
		t.expect(found == c.target, "a dry %s would leave a target of %d, where %d was due", c.Action, found, c.target)
	}
	t.linger()
	t.has(base)
	t.clear(len(base))
}

// times has an add run out under a pause, which stops no deadline, and a claim end by itself, but not early.
func (t take) times() {
	t.do(events.Request{Action: events.Pause})
	t.do(events.Request{Action: events.Add, Count: 1, Deadline: time.Now().Add(time.Second)}, events.Timeout, events.Expired)
	t.do(events.Request{Action: events.Resume})
	claim := claimOf("job", 1)
	nodes := idsOf(t.do(claim).Nodes)
	t.settle(nodes)
	// A renewal that is stored after its until changes nothing. One that is only decided after it ends the claim.
	t.await("a renewal in time", func() bool {
		claim.TTL, claim.Until = 0, time.Now().Add(3*time.Second)
		return t.do(claim, completed, events.Expired).Changed
	})
	t.settle(nil)
	early := claim.Until.Sub(t.cloud.History(t.name).DeletedAt[nodes[0]])
	t.expect(early < clockSlack, "a claim lost its node %s before its until", early)
	t.clear(0)
}

func without(ids []string, gone ...string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return slices.Contains(gone, id) })
}
