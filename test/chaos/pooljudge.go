package main

import (
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/events"
)

// poolEvidence is all that is known of a pool, none of it from scaler's records. Its History joins its members'.
type poolEvidence struct {
	evidence
	MemberOf map[string]string
	// Warned has when the cloud said that it would take a machine back. From then on its successor may exist.
	Warned map[string]time.Time
}

// latest returns the last request of an action that was sent by a moment.
func (e poolEvidence) latest(action events.Action, moment time.Time) (found sent) {
	for _, entry := range e.Sent {
		if entry.Request.Action == action && !entry.At.After(moment) {
			found = entry
		}
	}
	return found
}

// standing lists the machines that were neither deleted nor under notice at a moment.
func (e poolEvidence) standing(moment time.Time) []string {
	by := func(at time.Time) bool { return !at.IsZero() && !at.After(moment) }
	return slices.DeleteFunc(slices.Clone(e.History.Made), func(id string) bool {
		return !by(e.History.MadeAt[id]) || by(e.History.DeletedAt[id]) || by(e.Warned[id])
	})
}

// judgePool adds to a verdict, and counts what the claims went through.
func judgePool(e poolEvidence, v verdict, counts map[string]int) {
	t := &trial{evidence: e.evidence, verdict: v, answers: map[string]events.Result{}}
	t.matchResults()
	for _, entry := range e.Sent {
		request := entry.Request
		result, answered := t.answers[request.ID]
		members := map[string]bool{}
		for _, node := range result.Nodes {
			if members[node.Group] = true; node.Group == "" || e.MemberOf[node.ID] != node.Group {
				t.find(wrongResult, "%s has %s from %q, which did not make it", request.ID, node.ID, node.Group)
			}
		}
		switch {
		case !answered:
			t.find(lostRequest, "%s (%s) has no result", request.ID, request.Action)
		case result.Outcome != events.Completed:
			t.find(wrongResult, "%s (%s) %s %s: %s", request.ID, request.Action, result.Outcome, result.Reason, result.Message)
		case request.Action != events.Claim:
		case len(result.Nodes) > request.Count:
			t.find(overCount, "%s claimed %d nodes and completed with %d", request.ID, request.Count, len(result.Nodes))
		case len(result.Nodes) < request.Count:
			t.find(wrongResult, "%s claimed %d nodes and completed with %d", request.ID, request.Count, len(result.Nodes))
		case len(members) > 1:
			counts["filled from both members"]++
		default:
			counts["filled from one member"]++
		}
		for _, id := range idsOf(result.Nodes) {
			gone, deleted := e.History.DeletedAt[id]
			if deleted && request.Action == events.Claim && e.Warned[id].IsZero() && e.latest(events.Release, gone).At.Before(entry.At) {
				t.find(wrongDeletion, "%s, which %s received, was deleted while it was held", id, request.ID)
			}
		}
	}
	// The number of machines rises only with a birth.
	for _, id := range e.History.Made {
		born := e.History.MadeAt[id]
		if claim, standing := e.latest(events.Claim, born).Request, e.standing(born); len(standing) > claim.Count {
			t.find(overCount, "%s claimed %d nodes, and had %q at %s", claim.ID, claim.Count, standing, born.Format(time.StampMilli))
		}
	}
	for _, id := range e.Inventory {
		t.find(leakedNode, "%s is left in %s", id, e.MemberOf[id])
	}
	counts["lost a machine to an interruption"] += len(e.Warned)
}
