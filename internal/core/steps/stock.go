package steps

import (
	"maps"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/providers"
)

// InStock reports whether a spec is not known to be sold out.
func (s *Steps) InStock(specID string) bool { return !s.SoldOut[specID].After(s.t.Now) }

// Preferred is the index of the first spec that is in stock or, if none is, of the one that was tried longest ago.
func (s *Steps) Preferred() (index int) {
	specs := s.t.Settings.Specs
	for i, spec := range specs {
		if s.InStock(spec.ID) {
			return i
		}
		if s.SoldOut[spec.ID].Before(s.SoldOut[specs[index].ID]) {
			index = i
		}
	}
	return index
}

// Refused has a spec passed over for soldOutTime, and reports whether a later one can be tried at once.
func (s *Steps) Refused(specID string, refusal *turn.Failure) (fallback bool) {
	maps.DeleteFunc(s.SoldOut, func(id string, _ time.Time) bool { return s.InStock(id) })
	s.SoldOut[specID], s.refusals[specID] = s.t.Now.Add(s.t.Settings.SoldOutTime), refusal
	specs, next := s.t.Settings.Specs, s.Preferred()
	// Going back to an earlier spec is a new round, which counts as an attempt and waits.
	return s.InStock(specs[next].ID) && next > slices.IndexFunc(specs, func(spec settings.Spec) bool { return spec.ID == specID })
}

// Mildest is what a round of the specs counts as. One that is refused for good must not end a request that
// another, which is only sold out, may yet serve. If all are, the next request starts again from the first.
func (s *Steps) Mildest(last *turn.Failure) *turn.Failure {
	if !last.Fatal() {
		return last
	}
	for _, spec := range s.t.Settings.Specs {
		switch refusal := s.refusals[spec.ID]; {
		case refusal == nil:
			return &turn.Failure{Cause: last.Cause, Kind: providers.Transient}
		case !refusal.Fatal():
			return refusal
		}
	}
	clear(s.SoldOut)
	clear(s.refusals)
	return last
}

// Booted notes that a node of a spec, which appeared at a time, is ready: the failures from before then are over.
func (s *Steps) Booted(specID string, appeared time.Time) {
	if appeared.After(s.Growth.FailedAt) {
		s.Growth = turn.Tries{}
	}
	if appeared.After(s.Boots.FailedAt) {
		s.Boots = turn.Tries{}
	}
	if appeared.After(s.SoldOut[specID].Add(-s.t.Settings.SoldOutTime)) {
		delete(s.SoldOut, specID)
		delete(s.refusals, specID)
	}
}
