package fleet

import (
	"slices"
	"time"

	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/pkg/events"
)

// Removed nodes are remembered for tombLife, up to maxTombs of them, and always for settleTime.
const (
	tombLife = time.Hour
	maxTombs = events.MaxNamedNodes
)

// Tomb is a node that scaler has lately removed.
type Tomb struct {
	ID         string    `json:"id"`
	Name       string    `json:"name,omitempty"`
	ProviderID string    `json:"providerID,omitempty"`
	At         time.Time `json:"at"`
	// Registered is set until the cluster that the node was in has been told to forget it.
	Registered bool `json:"registered,omitempty"`
}

// Bury records that nodes which were set going are gone.
func (f *Fleet) Bury(nodes []*Node) {
	for _, n := range nodes {
		tomb := &Tomb{ID: n.ID, ProviderID: n.ProviderID, At: f.t.Now, Registered: f.t.Settings.Drain.Via == settings.Kubernetes}
		if n.Name != n.ID {
			tomb.Name = n.Name
		}
		f.Tombs = append(f.Tombs, tomb)
		f.TombChanges.Note(tomb, true)
	}
	f.Forget(nodes)
	for len(f.Tombs) > 0 {
		age := f.t.Now.Sub(f.Tombs[0].At)
		if age <= f.t.Settings.SettleTime || (age <= tombLife && (len(f.Tombs) <= maxTombs || f.Tombs[0].Registered)) {
			break
		}
		f.dropTombs(1)
	}
}

// Buried returns the newest tomb with an id, or nil.
func (f *Fleet) Buried(id string) *Tomb {
	for _, tomb := range slices.Backward(f.Tombs) {
		if tomb.ID == id {
			return tomb
		}
	}
	return nil
}

func (f *Fleet) dropTombs(oldest int) {
	for _, tomb := range f.Tombs[:oldest] {
		f.TombChanges.Note(tomb, false)
	}
	f.Tombs = f.Tombs[oldest:]
}
