package steps

import (
	"time"

	"github.com/scaler/scaler/internal/core/turn"
)

// Owed is capacity that a counting cloud was asked for and may still deliver, though no step counts on it.
// Nodes that arrive against it are scaler's own, and never raise the base.
type Owed struct {
	Count int `json:"count,omitempty"`
	// Since is when lists began to show that nothing more is coming.
	Since time.Time `json:"since,omitzero"`
	// Withdrawn is when the cloud agreed to stop.
	Withdrawn time.Time  `json:"withdrawn,omitzero"`
	Tries     turn.Tries `json:"tries,omitzero"`
	// Begun is set from the start of a withdrawal until one succeeds, even once nothing is owed: a provider may have
	// left it half done.
	Begun bool `json:"begun,omitempty"`
}

// Owe adds to what a counting cloud owes. No other owes anything.
func (s *Steps) Owe(n int) {
	if s.t.Cloud.Counted && n > 0 {
		s.Owed = Owed{Count: s.Owed.Count + n, Tries: s.Owed.Tries, Begun: s.Owed.Begun}
	}
}

// Collect takes up to n off what is owed, and returns how many.
func (s *Steps) Collect(n int) int {
	n = min(n, s.Owed.Count)
	s.Owed.Count -= n
	return n
}

// WriteOff stops counting on some of a step's nodes.
func (s *Steps) WriteOff(step *Step, n int) {
	step.Expect -= n
	s.Owe(n)
}

// Retract stops counting on a step that is known not to have moved the cloud's count.
func (s *Steps) Retract(step *Step) {
	s.Owe(min(step.Absorbed, step.Outstanding()))
	step.Expect = step.Got
}

// CloseOwed expects nothing more of the cloud.
func (s *Steps) CloseOwed() {
	if s.Owed.Begun {
		s.Owed = Owed{Begun: true, Tries: s.Owed.Tries}
	} else {
		s.Owed = Owed{}
	}
}
