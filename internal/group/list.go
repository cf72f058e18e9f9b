package group

import (
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/idempotency"
	"github.com/scaler/scaler/pkg/providers"
)

// absorbList brings the record's nodes up to date with a complete list.
func (d *decision) absorbList(list *List) {
	if !list.Began.Equal(d.mem.listing) {
		return
	}
	d.mem.listing, d.mem.tried, d.mem.triedUntil = time.Time{}, list.Began, d.now
	if list.Err != nil {
		d.listFailed(failureOf(list.Err))
		return
	}
	if !d.NextList.IsZero() {
		d.NextList, d.LastError = time.Time{}, nil
	}
	before := d.mem.listed
	d.mem.listed, d.mem.listTries, d.mem.listFailure = list.Began, Tries{}, nil

	observation := &list.Observation
	d.Cloud.Bounds = observation.Bounds
	if !d.Seen {
		d.firstSight(observation)
	}
	d.followRevision(observation.Revision)
	d.epoch().Details = observation.Details
	d.noticeRestore(observation.Nodes)
	listed, fresh := d.absorbNodes(observation.Nodes)
	d.absorbAbsences(listed)
	d.trace(fresh, observation)
	d.discardDuds(observation.Nodes)
	d.followSteps(observation)
	d.settleLosses(observation)
	d.settleOwed(observation.Undelivered, before)
	d.settleDrift()
	d.discardStuck()
}

// firstSight takes what the provider shows as the base.
func (d *decision) firstSight(observation *providers.Observation) {
	d.openEpoch(observation.Revision, "the group moved")
	d.Seen = true
	for _, seen := range observation.Nodes {
		if d.byID[seen.ID] != nil {
			continue
		}
		if node := d.enter(seen); !node.going() {
			node.giveTo(theBase, d.now)
			d.Base++
		}
	}
	// A counting cloud is about to take as many away as it has launched ahead.
	for _, node := range d.victims()[:min(observation.Ahead, len(d.victims()))] {
		node.become(Stranger, d.now)
		node.Successor, d.Base = true, d.Base-1
	}
	d.Base = max(d.Base, d.Settings.Min)
}

// noticeRestore looks for a node from a step that this record has not made yet. The record is then from a backup,
// and the nodes that it does not know are in use, not surplus: under a new id they count as strangers.
func (d *decision) noticeRestore(nodes []providers.Node) {
	restored := false
	for _, seen := range nodes {
		if d.byID[seen.ID] != nil {
			continue
		}
		if id, n, ok := idempotency.ParseStepKey(seen.Step); ok && id == d.ID && n > d.StepCount {
			d.enter(seen).Recovered, restored = true, true
		}
	}
	if restored {
		d.renewID()
	}
}

// absorbNodes updates the nodes that are known and enters those that are not. It returns the ids listed, and the latter.
func (d *decision) absorbNodes(nodes []providers.Node) (listed map[string]bool, fresh []providers.Node) {
	echoes := map[string]time.Time{}
	for _, tomb := range slices.Backward(d.Gone) {
		if d.settledBy(tomb.At) {
			break
		}
		echoes[tomb.ID] = tomb.At
	}
	listed = make(map[string]bool, len(nodes))
	var lingering []*Node
	for _, seen := range nodes {
		listed[seen.ID] = true
		node := d.byID[seen.ID]
		if buried, echo := echoes[seen.ID]; node == nil && echo {
			// A lagging list can show a removed node again. Only a later one can tell that it is really back.
			d.settled(buried)
			continue
		}
		if node == nil {
			d.enter(seen)
			fresh = append(fresh, seen)
			continue
		}
		// A list that began before the receipt knows no better than the receipt did.
		if !node.Unlisted.After(d.mem.listed) {
			node.update(seen)
			d.noteUnready(node)
		}
		node.Unlisted, node.Missing = time.Time{}, time.Time{}
		d.noteReady(node)
		if !node.Accepted.IsZero() && node.State != providers.Removing && d.settled(node.Accepted.Add(d.Settings.PollInterval)) {
			lingering = append(lingering, node)
		}
	}
	if len(lingering) > 0 {
		d.removalFailed(lingering, failureOf(providers.Errorf(providers.Transient, "the provider accepted the removal but still shows the node")))
	}
	return listed, fresh
}

// noteUnready counts a held node as stopped once its cluster has found it not ready for readyTimeout. It may never
// be ready again, and every set would wait for it.
func (d *decision) noteUnready(node *Node) {
	switch {
	case d.Settings.Readiness == "" || node.Use != Held || node.State != providers.Pending:
		node.Unready = time.Time{}
	case node.Unready.IsZero():
		node.Unready = d.now
	case reached(node.Unready.Add(d.Settings.Rollout.ReadyTimeout), d.now):
		node.State = providers.Stopped
	}
}

// trace finds out which new nodes are scaler's own, and which a counting cloud launched in place of others.
func (d *decision) trace(fresh []providers.Node, observation *providers.Observation) {
	vacancies := 0
	if d.Cloud.Counted && len(fresh) > 0 {
		vacancies = d.vacancies(observation)
	}
	for _, seen := range fresh {
		node, step := d.byID[seen.ID], d.step(seen.Step)
		id, _, parsed := idempotency.ParseStepKey(seen.Step)
		own := step != nil || (parsed && id == d.ID)
		if d.Cloud.Counted && !node.going() && (step == nil || step.outstanding() == 0) {
			// The cloud keeps one count, so any new node settles the oldest call on it.
			switch oldest := d.oldestOutstanding(); {
			case oldest != nil && (observation.Ahead == 0 || vacancies <= 0):
				step, own = oldest, true
			case vacancies > 0:
				vacancies, node.Successor, own = vacancies-1, true, false
			case d.Owed.Count > 0:
				d.Owed.Count, own = d.Owed.Count-1, true
			case (observation.Ahead > 0 || !d.Cloud.Replacing.IsZero()) && d.calledAround(node):
				own = true
			}
		}
		switch {
		case own && step == nil && node.going():
			node.become(Leaving, d.now)
			node.Accepted = d.now
		case own:
			d.credit(node, step)
		}
	}
}

// absorbAbsences notes the nodes that a list lacks.
func (d *decision) absorbAbsences(listed map[string]bool) {
	var gone, passed []*Node
	for _, node := range d.Nodes {
		switch {
		case listed[node.ID] || node.Unlisted.After(d.mem.listed):
		case node.Use == Stranger:
			passed = append(passed, node)
		case node.Use == Leaving && node.going() && !d.awaitsVerdict(node) && (node.Unlisted.IsZero() || d.settled(node.Unlisted)):
			gone = append(gone, node)
		case node.Missing.IsZero():
			node.Missing = d.now
		}
	}
	d.forget(passed)
	d.bury(gone)
}

// followSteps takes in what a counting cloud says of the steps that it is working on.
func (d *decision) followSteps(observation *providers.Observation) {
	for _, ending := range observation.Ended {
		step := d.step(ending.Key)
		if step == nil || step.Ref == "" {
			continue
		}
		step.Ref, step.Quiet = "", d.now
		if lost := min(step.outstanding(), step.Expect-ending.Made); ending.Err != nil && lost > 0 {
			d.writeOff(step, lost)
			d.growthFailed(&Step{For: step.For, Spec: step.Spec, UpTo: step.UpTo, Answered: true}, failureOf(ending.Err))
		}
	}
	if observation.Undelivered == 0 {
		return
	}
	for _, step := range d.Steps {
		if step.Answered && !step.Failed {
			d.refresh(&step.Quiet)
		}
	}
}

// refresh keeps a time from falling behind now. It runs ahead in strides, which spares a save for every poll.
func (d *decision) refresh(at *time.Time) {
	if at.Before(d.now) {
		*at = d.now.Add(d.Settings.SettleTime / 4)
	}
}
