package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// harm is a kind of broken promise.
type harm string

const (
	lostRequest  harm = "lost requests"
	doubleResult harm = "double results"
	// leakedNode is one beyond what the requests add up to, and missingNode one short of it.
	leakedNode  harm = "leaked nodes"
	missingNode harm = "missing nodes"
	// wrongDeletion is of a node that was held at the time, or of more nodes than the requests had given up.
	wrongDeletion harm = "wrongly deleted nodes"
	// wrongResult is one that the requests before it or the cloud belie. It shows a lost or doubled effect even
	// where a later set would hide it.
	wrongResult harm = "wrong results"

	servedTwice harm = "served two claims"
	// deletedHealthy is a live claim's machine or a spare, which neither fell silent, said done, nor was let go.
	deletedHealthy harm = "deleted while healthy"
	// secretStored is a node's token or a bootstrap secret in a stream or a log.
	secretStored harm = "secret stored"

	// overCount is a moment at which a pool's members had more machines for a claim than it asked for.
	overCount harm = "claims over their count"

	// reusedKey is one that stood for two steps.
	reusedKey harm = "keys used twice"

	// failedDrill is a story that did not go as the manual says.
	failedDrill harm = "failed drills"

	// wrongHistory is a machine that is not created once and removed once, and wrongUsage a life that is misdated or miscounted.
	wrongHistory harm = "wrong history"
	wrongUsage   harm = "wrong usage"
)

var harms = []harm{
	lostRequest, doubleResult, leakedNode, wrongDeletion, missingNode, wrongResult, servedTwice, deletedHealthy, secretStored,
	overCount, reusedKey, failedDrill, wrongHistory, wrongUsage,
}

// evidence is all that is known of one group, none of it from scaler's records.
type evidence struct {
	Group     string
	Sent      []sent
	Results   []events.Result
	History   simkit.History
	Inventory []string
}

func (s *sender) evidence(from *results) evidence {
	return evidence{Group: s.group, Sent: slices.Clone(s.sent), Results: from.of(s.group), History: s.cloud.History(s.group), Inventory: s.cloud.Inventory(s.group)}
}

// verdict has a line for each case of harm.
type verdict map[harm][]string

func judge(groups []evidence) verdict {
	v := verdict{}
	for _, e := range groups {
		t := &trial{evidence: e, verdict: v, answers: map[string]events.Result{}}
		for _, entry := range e.Sent {
			t.effects = append(t.effects, t.fold.apply(entry.Request))
		}
		t.matchResults()
		t.checkResults()
		t.checkSize()
		t.checkDeletions()
	}
	return v
}

// trial is the judging of one group.
type trial struct {
	evidence
	verdict verdict
	fold    fold
	// effects go with Sent.
	effects []effect
	answers map[string]events.Result
}

func (t *trial) find(kind harm, format string, args ...any) {
	t.verdict[kind] = append(t.verdict[kind], t.Group+": "+fmt.Sprintf(format, args...))
}

func (t *trial) matchResults() {
	asked := map[string]bool{}
	for _, entry := range t.Sent {
		asked[entry.Request.ResultID()] = true
	}
	for _, result := range t.Results {
		if _, again := t.answers[result.ID]; again {
			t.find(doubleResult, "%s was answered again: %s", result.ID, result.Message)
			continue
		}
		if t.answers[result.ID] = result; !asked[result.ID] {
			t.find(wrongResult, "%s was never acknowledged", result.ID)
		}
	}
}

func (t *trial) checkResults() {
	for i, entry := range t.Sent {
		request, effect := entry.Request, t.effects[i]
		result, answered := t.answers[request.ID]
		if !answered {
			t.find(lostRequest, "%s (%s) has no result", request.ID, request.Action)
			continue
		}
		// A superseded request has had its effect on the target, as a completed one has.
		expected := result.Outcome == events.Completed && result.TargetAfter == effect.targetAfter || result.Reason == events.Superseded
		if effect.outOfBounds {
			expected = result.Reason == events.OutOfBounds
		}
		neverMade := func(node events.Node) bool { return !slices.Contains(t.History.Made, node.ID) }
		stillThere := func(id string) bool { return slices.Contains(t.Inventory, id) }
		switch {
		case !expected || result.TargetBefore != effect.targetBefore:
			t.find(wrongResult, "%s (%s) takes the target from %d to %d, but %s %s from %d to %d: %s", request.ID, request.Action,
				effect.targetBefore, effect.targetAfter, result.Outcome, result.Reason, result.TargetBefore, result.TargetAfter, result.Message)
		case slices.ContainsFunc(result.Added, neverMade):
			t.find(wrongResult, "%s added a node that the cloud never made", request.ID)
		case slices.ContainsFunc(idsOf(result.Removed), stillThere), request.Action == events.Remove && slices.ContainsFunc(request.Nodes, stillThere):
			t.find(wrongResult, "%s removed a node that is still there", request.ID)
		case request.Action == events.Claim && result.Outcome == events.Completed && len(result.Nodes) != request.Count:
			t.find(wrongResult, "%s claimed %d nodes and completed with %d", request.ID, request.Count, len(result.Nodes))
		}
	}
}

func (t *trial) checkSize() {
	have, want := len(t.Inventory), t.fold.target()
	for range have - want {
		t.find(leakedNode, "%d nodes where the requests add up to %d", have, want)
	}
	for range want - have {
		t.find(missingNode, "%d nodes where the requests add up to %d", have, want)
	}
}

// checkDeletions passes over the nodes that no request received: those are surplus, and meant to go.
func (t *trial) checkDeletions() {
	receivers := map[string][]int{}
	for i, entry := range t.Sent {
		result := t.answers[entry.Request.ID]
		for _, id := range idsOf(slices.Concat(result.Added, result.Nodes)) {
			receivers[id] = append(receivers[id], i)
		}
	}
	next, givenUp := 0, 0
	for place, id := range t.History.Deleted {
		for ; next < len(t.Sent) && t.Sent[next].Deletions <= place; next++ {
			givenUp += max(t.effects[next].targetBefore-t.effects[next].targetAfter, 0)
		}
		holder := slices.IndexFunc(receivers[id], func(i int) bool { return place < t.heldUntil(id, i) })
		switch {
		case len(receivers[id]) == 0:
		case holder >= 0:
			request := t.Sent[receivers[id][holder]].Request
			t.find(wrongDeletion, "%s, which %s (%s) received, was deleted while it was held", id, request.ID, request.Action)
		case givenUp == 0:
			t.find(wrongDeletion, "%s was deleted when no request had given a node up", id)
		default:
			givenUp--
		}
	}
}

// heldUntil returns the first place in the history of deletions that is open to a node that a request received.
// A claim holds it until its release. The base holds it until it is named, or until the base is lowered while the
// node has no protection.
func (t *trial) heldUntil(node string, receiver int) int {
	claim, protected := t.Sent[receiver].Request.Name, false
	for i := receiver + 1; i < len(t.Sent); i++ {
		request := t.Sent[i].Request
		named, frees := slices.Contains(request.Nodes, node), false
		switch {
		case claim != "":
			frees = request.Action == events.Release && request.Name == claim
		case named && request.Action != events.Remove:
			protected = request.Action == events.Protect
		default:
			frees = named || t.effects[i].freesAny && !protected
		}
		if frees {
			return t.Sent[i].Deletions
		}
	}
	return math.MaxInt
}

func idsOf(nodes []events.Node) (ids []string) {
	for _, node := range nodes {
		ids = append(ids, node.ID)
	}
	return ids
}
