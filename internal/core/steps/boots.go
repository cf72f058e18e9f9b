package steps

import (
	"math"
	"time"

	"github.com/scaler/scaler/internal/core/turn"
)

const (
	// badImageAfter failed boots in a row, the wait between them grows past retry.max, up to maxBootWait.
	badImageAfter = 3
	maxBootWait   = 24 * time.Hour
)

// BootFailed counts a node that never served, or not for long. It was made after so many such failures, which tells
// one wave of them from the next. It reports whether the next boot has been put off.
func (s *Steps) BootFailed(strikes int) (putOff bool) {
	if !s.t.Settings.Tends() || strikes < s.Boots.Failures {
		return false
	}
	s.Boots = turn.Tries{Failures: strikes + 1, FailedAt: s.t.Now}
	over := s.Boots.Failures - min(badImageAfter, s.t.Settings.Retry.Attempts)
	if over >= 0 {
		first := max(s.t.Settings.Retry.Max, s.t.Settings.BootTimeout)
		s.Boots.NextTry = s.t.Now.Add(time.Duration(min(math.Ldexp(float64(first), over), float64(maxBootWait))))
	}
	return over >= 0
}
