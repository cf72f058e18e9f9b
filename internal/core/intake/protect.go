package intake

import (
	"cmp"
	"fmt"
	"time"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

func (r *reader) protect(open *answers.Open, request events.Request) *turn.Cause {
	nodes, cause := r.Fleet.Resolve(request.Nodes, false)
	if cause != nil {
		return cause
	}
	sent := r.Steps.Removals()
	for _, node := range nodes {
		if cause := r.claimedAgainst(open.Source(), node); cause != nil {
			return cause
		}
		if node.Reason.Named() || len(node.Retire) > 0 || node.Going() || sent[node.ID] != nil {
			return turn.Because(events.Blocked, "node %s is already being removed", node.ID)
		}
	}
	open.Changed, cause = r.Fleet.Protect(nodes, fleet.Protection{Source: open.Source(), Until: until(open, request)})
	return cause
}

// unprotect lifts the source's own protection. Any other source's stands.
func (r *reader) unprotect(open *answers.Open, request events.Request) *turn.Cause {
	source := ownerOf(open, request)
	nodes, cause := r.Fleet.Resolve(request.Nodes, true)
	for _, node := range nodes {
		if !node.ProtectedBy(source) {
			cause = cmp.Or(cause, node.ProtectedAgainst(source))
		}
	}
	if cause != nil {
		return cause
	}
	open.Changed = r.Fleet.Unprotect(nodes, func(p fleet.Protection) bool { return p.Source == source })
	r.ifUnchanged(func() string { return fmt.Sprintf("source %q protects none of these nodes", source) })
	return nil
}

// until is when a request's ttl ends, or zero if it has none.
func until(open *answers.Open, request events.Request) time.Time {
	if request.TTL == 0 {
		return time.Time{}
	}
	return open.Stored.Add(request.TTL)
}
