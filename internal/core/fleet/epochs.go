package fleet

import (
	"fmt"
	"slices"

	"github.com/scaler/scaler/pkg/events"
)

// Epoch is one generation of machines.
type Epoch struct {
	Number       int               `json:"number"`
	Machine      string            `json:"machine"`
	Revision     string            `json:"revision,omitempty"`
	InstanceType string            `json:"instanceType,omitempty"`
	Details      map[string]string `json:"details,omitempty"`
	// Failures counts rollout.auto's failed tries in a row. Halted stops it until the next replace or epoch.
	Failures int  `json:"failures,omitempty"`
	Halted   bool `json:"halted,omitempty"`
}

// Epoch is the current one. There is none until the group has been listed.
func (f *Fleet) Epoch() *Epoch { return f.Epochs[len(f.Epochs)-1] }

// OpenEpoch starts the next generation. It is saved with the record, before any step can use it.
func (f *Fleet) OpenEpoch(revision, why string) {
	spec := f.t.Settings.Specs[0]
	next := &Epoch{Number: 1, Machine: spec.Machine, Revision: revision, InstanceType: spec.InstanceType}
	if len(f.Epochs) > 0 {
		next.Number, next.Details = f.Epoch().Number+1, f.Epoch().Details
		f.t.Emit(events.Event{Kind: events.EpochChanged, Epoch: next.Number, Message: fmt.Sprintf("epoch %d opened: %s", next.Number, why)})
	}
	f.Epochs = append(f.Epochs, next)
}

// OfEpochs counts the nodes of the epochs from one number up to, but not including, another.
func (f *Fleet) OfEpochs(from, before int) (nodes int) {
	for kind, n := range f.kinds {
		if kind.Epoch >= from && kind.Epoch < before {
			nodes += n
		}
	}
	return nodes
}

// ForgetEpochs drops the old epochs that have no node left, and that nothing could still make one of.
func (f *Fleet) ForgetEpochs(making func(epoch int) bool) {
	if len(f.Epochs) < 2 {
		return
	}
	current := f.Epoch()
	f.Epochs = slices.DeleteFunc(f.Epochs, func(e *Epoch) bool {
		over := e != current && f.OfEpochs(e.Number, e.Number+1) == 0 && !making(e.Number)
		if over {
			f.t.Emit(events.Event{Kind: events.EpochChanged, Epoch: e.Number, Message: fmt.Sprintf("epoch %d has no nodes left", e.Number)})
		}
		return over
	})
}
