package main

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/events"
)

const (
	// meanGap is the time between one group's requests.
	meanGap = time.Second
	// These keep a group small.
	usualBase, mostClaims, mostProtected = 6, 3, 2
	// claimTTL outlasts any round.
	claimTTL = 1000 * time.Hour
	// claimant is the source of claims, so that nobody else may name their nodes.
	claimant = "claimant"
)

// sent is a request that JetStream has acknowledged.
type sent struct {
	Request events.Request
	// Deletions is how many of the group's machines had been deleted before it was first sent.
	// It cannot be the cause of those.
	Deletions int
	At        time.Time
}

// sender is one group's load. It sends a request until that is acknowledged, and only then the next, so the order
// of sending is the order of first appearance in the stream. It waits for no result.
type sender struct {
	group   string
	cloud   cloud
	out     *publisher
	results *results
	random  *rand.Rand
	alarm   alarm

	sent []sent
	fold fold
	// growth lists the requests that have raised the base since scaler last got to choose nodes to let go.
	// What they received, the base still holds, but for the nodes in named.
	growth []string
	named  map[string]bool
}

// run sends until stop is closed.
func (s *sender) run(ctx context.Context, stop <-chan struct{}) error {
	for {
		gap := between(s.random, 0, 2*meanGap)
		select {
		case <-stop:
			return nil
		case <-time.After(gap):
		}
		if err := s.send(ctx, s.choose()); err != nil {
			return err
		}
		s.checkTargets()
		// One resend meets its original while that is open, the other mostly after its result.
		for _, again := range []events.Request{s.sent[len(s.sent)-1].Request, pick(s.random, s.sent).Request} {
			if s.random.IntN(6) == 0 {
				if err := s.out.resend(ctx, s.group, again); err != nil {
					return err
				}
			}
		}
	}
}

func (s *sender) send(ctx context.Context, request events.Request) error {
	request.ID = fmt.Sprint("r", len(s.sent)+1)
	entry := sent{Request: request, Deletions: len(s.cloud.History(s.group).Deleted), At: time.Now()}
	if err := s.out.send(ctx, s.group, request); err != nil {
		return err
	}
	s.sent = append(s.sent, entry)
	switch effect := s.fold.apply(request); {
	case effect.freesAny:
		s.growth = nil
	case request.Action == events.Add, request.Action == events.Set:
		s.growth = append(s.growth, request.ID)
	}
	if s.named == nil {
		s.named = map[string]bool{}
	}
	for _, id := range request.Nodes {
		s.named[id] = true
	}
	return nil
}

// checkTargets raises the alarm for a result so far that began from another target than the requests before it give.
func (s *sender) checkTargets() {
	var f fold
	for _, entry := range s.sent {
		due := f.apply(entry.Request).targetBefore
		if result, answered := s.results.get(s.group, entry.Request.ID); answered && result.TargetBefore != due {
			s.alarm.raise(fmt.Sprintf("%s: %s found a target of %d, where %d was due", s.group, result.ID, result.TargetBefore, due))
			return
		}
	}
}

// heldNodes lists nodes that the base is sure to hold, and that no request has named yet.
func (s *sender) heldNodes() (ids []string) {
	for _, id := range s.growth {
		for _, node := range s.results.added(s.group, id) {
			if !s.named[node.ID] {
				ids = append(ids, node.ID)
			}
		}
	}
	return ids
}

// choose draws one of the requests whose effect the fold can tell.
func (s *sender) choose() events.Request {
	var urn []events.Request
	offer := func(weight int, request events.Request) {
		urn = append(urn, slices.Repeat([]events.Request{request}, weight)...)
	}
	base, protected, count := s.fold.base, s.fold.protected, 1+s.random.IntN(2)

	offer(3, events.Request{Action: events.Set, Size: len(protected) + s.random.IntN(usualBase)})
	offer(1, events.Request{Action: events.Remove, Count: base + count}) // out of bounds
	if base < usualBase {
		offer(10, events.Request{Action: events.Add, Count: count})
	}
	if base-count >= len(protected) {
		offer(4, events.Request{Action: events.Remove, Count: count})
	}
	if len(s.fold.claims) < mostClaims {
		offer(5, events.Request{Action: events.Claim, Source: claimant, Name: fmt.Sprint("c", len(s.sent)+1), Count: count, TTL: claimTTL})
	}
	if claims := slices.Sorted(maps.Keys(s.fold.claims)); len(claims) > 0 {
		offer(4, events.Request{Action: events.Release, Source: claimant, Name: pick(s.random, claims)})
	}
	if held := s.heldNodes(); len(held) > 0 {
		nodes := []string{pick(s.random, held)}
		offer(10, events.Request{Action: events.Remove, Nodes: nodes})
		if len(protected) < mostProtected {
			offer(10, events.Request{Action: events.Protect, Nodes: nodes})
		}
	}
	if len(protected) > 0 {
		nodes := []string{pick(s.random, protected)}
		offer(1, events.Request{Action: events.Unprotect, Nodes: nodes})
		offer(1, events.Request{Action: events.Remove, Nodes: nodes})
	}
	return pick(s.random, urn)
}
