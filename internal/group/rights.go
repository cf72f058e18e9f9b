package group

import (
	"fmt"
	"maps"
	"slices"

	"github.com/scaler/scaler/pkg/events"
)

// may checks a source against the group's list, if it has one.
func (r *Record) may(source string, action events.Action) bool {
	rights, listed := r.Settings.Sources[source]
	return len(r.Settings.Sources) == 0 || (listed && (rights.Actions == nil || slices.Contains(rights.Actions, action)))
}

// permit says why a source may not send an action, if it may not.
func (d *decision) permit(source string, action events.Action) *Cause {
	if d.may(source, action) {
		return nil
	}
	if _, listed := d.Settings.Sources[source]; listed {
		return &Cause{events.Forbidden, fmt.Sprintf("source %q may not %s", source, action)}
	}
	hint := d.nearest(source, func() []string { return slices.Sorted(maps.Keys(d.Settings.Sources)) })
	return &Cause{events.Forbidden, fmt.Sprintf("the group's sources do not list %q%s", source, hint)}
}

// claimOn returns the claim that holds a node or that it is reserved for, or nil.
func (r *Record) claimOn(node *Node) *Claim {
	if node.Use == Held {
		return r.claimOf(node.Holder)
	}
	if waiter := r.open(node.For); node.Use == Incoming && waiter != nil {
		return r.claimOf(waiter.Holder)
	}
	return nil
}

// claimedByOther forbids naming another source's node. A schedule's are for those who may shrink the group anyway.
func (d *decision) claimedByOther(open *Open, node *Node) *Cause {
	switch claim := d.claimOn(node); {
	case claim == nil:
	case claim.Scheduled && !d.may(open.source(), events.Remove):
		return &Cause{events.Forbidden, fmt.Sprintf("schedule %q holds node %s, and source %q may not remove", claim.Name, node.ID, open.source())}
	case !claim.Scheduled && claim.Source != open.source():
		return &Cause{events.Forbidden, fmt.Sprintf("another source's claim holds node %s", node.ID)}
	}
	return nil
}
