package hear

import (
	"time"

	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/setback"
	"github.com/scaler/scaler/internal/core/steps"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/providers"
)

// followSteps takes in what a counting cloud says of the steps that it is working on.
func followSteps(b *books.Books, list *providers.Observation) {
	for _, ending := range list.Ended {
		step := b.Steps.Get(ending.Key)
		if step == nil || step.Ref == "" {
			continue
		}
		step.Ref, step.Quiet = "", b.Now
		if lost := min(step.Outstanding(), step.Expect-ending.Made); ending.Err != nil && lost > 0 {
			b.Steps.WriteOff(step, lost)
			setback.GrowthFailed(b, setback.Try{Lane: step.Lane, Spec: step.Spec.ID, UpTo: step.UpTo}, turn.FailureOf(ending.Err))
		}
	}
	for _, step := range b.Steps.All {
		if list.Undelivered > 0 && step.Answered && !step.Failed {
			b.Refresh(&step.Quiet)
		}
	}
}

// settleOwed closes the account once the cloud has shown for settleTime that nothing more is coming. Whatever is coming
// may be what is owed: a step's own nodes can exist already, unlisted.
func settleOwed(b *books.Books, undelivered int) {
	unanswered := b.Steps.First(func(s *steps.Step) bool { return s.Kind == steps.Grow && !s.Answered }) != nil
	switch owed := &b.Steps.Owed; {
	case owed.Count == 0:
		b.Steps.CloseOwed()
	case undelivered > 0 || unanswered:
		owed.Since = time.Time{}
		if (undelivered > b.Steps.Outstanding() || unanswered) && !owed.Withdrawn.IsZero() && b.Lists.Settled(owed.Withdrawn) {
			owed.Withdrawn = time.Time{}
		}
	default:
		if owed.Since = turn.Earliest(owed.Since, b.Now); b.Lists.Settled(turn.Latest(owed.Since, owed.Withdrawn)) {
			b.Steps.CloseOwed()
		}
	}
}
