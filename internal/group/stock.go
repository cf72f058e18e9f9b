package group

import (
	"maps"
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/providers"
)

// preferredSpec is the index of the first spec that is not known to be sold out or, if all are, of the one that
// was tried longest ago.
func (d *decision) preferredSpec() (index int, inStock bool) {
	specs := d.Settings.Specs
	for i, spec := range specs {
		until := d.SoldOut[spec.ID]
		if !until.After(d.now) {
			return i, true
		}
		if until.Before(d.SoldOut[specs[index].ID]) {
			index = i
		}
	}
	return index, false
}

// specFor picks the spec of a lane's next step. An atomic request keeps to the one that it has begun with until
// that is sold out, and then gives up those nodes to try the next one whole.
func (d *decision) specFor(lane uint64) *Spec {
	if pinned := d.pinnedSpec(d.claimOfLane(lane)); pinned != nil {
		return pinned
	}
	index, _ := d.preferredSpec()
	spec := d.Settings.Specs[index]
	begun := d.specOf(lane)
	if begun == "" || begun == spec.ID {
		return &spec
	}
	if i := slices.IndexFunc(d.Settings.Specs, func(s Spec) bool { return s.ID == begun }); i >= 0 && !d.SoldOut[begun].After(d.now) {
		return new(d.Settings.Specs[i])
	}
	d.open(lane).Shed += d.supply(lane, nil)
	d.unreserve(lane)
	d.wakeAt(d.now)
	return &spec
}

// specOf is the id of the spec that an atomic lane's nodes have, or "".
func (d *decision) specOf(lane uint64) string {
	if !d.whole(lane) {
		return ""
	}
	if node := find(d.Nodes, func(n *Node) bool { return n.Use == Incoming && n.For == lane }); node != nil {
		return node.Spec
	}
	if step := find(d.Steps, func(s *Step) bool { return s.For == lane && s.outstanding() > 0 }); step != nil {
		return step.Spec.ID
	}
	return ""
}

// markRefused has a spec passed over for soldOutTime, and reports whether a later one can be tried at once.
func (d *decision) markRefused(id string, refusal *failure) (fallback bool) {
	if d.SoldOut == nil {
		d.SoldOut = map[string]time.Time{}
	}
	if d.mem.refusals == nil {
		d.mem.refusals = map[string]*failure{}
	}
	maps.DeleteFunc(d.SoldOut, func(_ string, until time.Time) bool { return !until.After(d.now) })
	d.SoldOut[id], d.mem.refusals[id] = d.now.Add(d.Settings.SoldOutTime), refusal
	next, inStock := d.preferredSpec()
	// Going back to an earlier spec is a new round, which counts as an attempt and waits.
	return inStock && next > slices.IndexFunc(d.Settings.Specs, func(s Spec) bool { return s.ID == id })
}

// mildestRefusal is what a round of the specs counts as. One that is refused for good must not end a request that
// another, which is only sold out, may yet serve. If all are, the next request starts again from the first.
func (d *decision) mildestRefusal(last *failure) *failure {
	if !last.fatal() {
		return last
	}
	for _, spec := range d.Settings.Specs {
		switch refusal := d.mem.refusals[spec.ID]; {
		case refusal == nil:
			return &failure{Cause: last.Cause, kind: providers.Transient}
		case !refusal.fatal():
			return refusal
		}
	}
	d.SoldOut, d.mem.refusals = nil, nil
	return last
}
