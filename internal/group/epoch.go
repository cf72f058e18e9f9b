package group

import (
	"fmt"
	"slices"

	"github.com/scaler/scaler/pkg/events"
)

func (r *Record) epoch() *Epoch { return r.Epochs[len(r.Epochs)-1] }

// openEpoch starts the next generation. It is saved with the record, before any step can use it.
func (d *decision) openEpoch(revision, why string) {
	spec := d.Settings.Specs[0]
	next := &Epoch{Number: 1, Machine: spec.Machine, Revision: revision, InstanceType: spec.InstanceType}
	if len(d.Epochs) > 0 {
		next.Number, next.Details = d.epoch().Number+1, d.epoch().Details
		d.emit(nil, events.Event{Kind: events.EpochChanged, Epoch: next.Number, Message: fmt.Sprintf("epoch %d opened: %s", next.Number, why)})
	}
	d.Epochs, d.roll = append(d.Epochs, next), nil
}

// followSpec opens an epoch if the settings now need other machines.
func (d *decision) followSpec() {
	if d.Seen && d.in.Setup.Agreed && d.Settings.Specs[0].Machine != d.epoch().Machine {
		d.openEpoch(d.epoch().Revision, "the spec changed")
	}
}

// followRevision opens an epoch if the cloud now makes the group's machines from something else.
func (d *decision) followRevision(revision string) {
	switch current := d.epoch(); {
	case revision == "" || revision == current.Revision || !d.in.Setup.Agreed:
	case current.Revision == "":
		current.Revision = revision
	default:
		d.openEpoch(revision, "the cloud now makes machines from "+clip(revision))
		d.Cloud.Templates = nil
	}
}

// forgetEpochs drops the old epochs that have no node left, and no step that could make one.
func (d *decision) forgetEpochs() {
	if len(d.Epochs) < 2 {
		return
	}
	used := map[int]bool{d.epoch().Number: true}
	for _, node := range d.Nodes {
		used[node.Epoch] = true
	}
	for _, step := range d.Steps {
		used[step.Epoch] = true
	}
	d.Epochs = slices.DeleteFunc(d.Epochs, func(e *Epoch) bool {
		if !used[e.Number] {
			d.emit(nil, events.Event{Kind: events.EpochChanged, Epoch: e.Number, Message: fmt.Sprintf("epoch %d has no nodes left", e.Number)})
		}
		return !used[e.Number]
	})
}
