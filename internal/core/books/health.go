package books

import (
	"time"

	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// Health sums up what is wrong with the group's nodes.
func (b *Books) Health() events.HealthStatus {
	health := events.HealthStatus{
		Unhealthy: b.Fleet.Count((*fleet.Node).Unhealthy),
		Silent:    b.Fleet.Count(func(n *fleet.Node) bool { return n.Unhealthy() && n.CheckIn == fleet.Silent }),
		Braked:    b.Braked, NoGateway: b.NoGateway, Aged: b.Fleet.Aged(),
		FailedBoots: b.Steps.Boots.Failures, NextBoot: b.Steps.Boots.NextTry,
		FailedRemovals: b.Fleet.Count(func(n *fleet.Node) bool { return n.Stuck() || n.Removal.Failures > 0 }),
	}
	if len(b.Fleet.Epochs) > 1 {
		health.RollFailures, health.RollHalted = max(b.Fleet.Epoch().Failures, b.Steps.Growth.Failures), b.Fleet.Epoch().Halted
	}
	return health
}

// BootFailed counts a node that never served, or not for long, and says so once the image seems to be bad.
func (b *Books) BootFailed(node *fleet.Node, cause turn.Cause) {
	if b.Steps.BootFailed(node.Strikes) {
		b.Warn(turn.Because(cause.Reason, "%d boots in a row have failed, so the next that no request waits for is at %s. Mend the image, then send resume: %s",
			b.Steps.Boots.Failures, b.Steps.Boots.NextTry.UTC().Format(time.RFC3339), cause.Message))
	}
}

// Warn makes a cause the group's last error, and tells of it.
func (b *Books) Warn(cause *turn.Cause) {
	b.Note(*cause)
	b.Emit(events.Event{Kind: events.Waiting, Reason: cause.Reason, Message: cause.Message})
}

// GotThroughFor reports whether check-ins are getting through, and have for so long after a time.
func (b *Books) GotThroughFor(long time.Duration, after time.Time) bool {
	return !b.NoGateway && b.RollCall.Until.Sub(turn.Latest(b.RollCall.From, after)) >= long
}

// Hopeless reports whether a node may go for its health: the brake is off, and this worker has seen it for itself.
// Nodes that failed together recover one by one, so the last of them get their time again once the brake comes off.
func (b *Books) Hopeless(node *fleet.Node) bool {
	return node.Unhealthy() && !b.Braked && b.Settings.MaxUnhealthy != nil &&
		((node.Sick && b.Lists.Settled(b.Unbraked) && b.Lists.Fresh()) ||
			(node.CheckIn == fleet.Silent && b.GotThroughFor(b.Settings.CheckIn.Timeout, b.Unbraked)))
}
