package group

import (
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// Status describes a group that has settings. Served says whether a live worker has it in its configuration.
func (r *Record) Status(served bool, now time.Time) events.Status {
	status := events.Status{
		Group: r.Group, Account: r.Settings.Account, Provider: r.Settings.Provider, Served: served, Held: r.Held,
		Min: r.Settings.Min, Max: r.Settings.Max, Base: r.Base, Target: r.Target(), Size: len(r.Nodes), Ready: r.Ready(),
		Epochs: r.epochStatus(), Nodes: r.nodeStatus(), Claims: r.claimStatus(), Open: r.requestStatus(served),
		Pauses: r.pauseStatus(), SoldOut: []events.SoldOutStatus{},
		LastError: r.LastError, NextTry: r.nextTry(now), Sequence: r.Cursor.Sequence,
	}
	if len(r.Epochs) > 0 {
		status.Epoch = r.epoch().Number
	}
	for _, spec := range r.Settings.Specs {
		if until := r.SoldOut[spec.ID]; until.After(now) {
			status.SoldOut = append(status.SoldOut, events.SoldOutStatus{Spec: spec.Label, Until: until})
		}
	}
	status.State = r.State()
	return status
}

// State sums the group up.
func (r *Record) State() events.GroupState {
	switch {
	case r.Held || !r.NextList.IsZero() || (r.Growth.Failures > 0 && len(r.Epochs) < 2),
		slices.ContainsFunc(r.Claims, func(c *Claim) bool { return c.Pin.Tries.Failures > 0 }):
		return events.StateFailing
	case !r.Seen:
		return events.StatePending
	case len(r.Epochs) > 1:
		return events.StateUpdating
	case r.scaling(r.epoch()):
		return events.StateScaling
	}
	return events.StateStable
}

func (r *Record) scaling(epoch *Epoch) bool {
	if epoch == r.epoch() && (len(r.Steps) > 0 || r.Target() > r.held()) {
		return true
	}
	return slices.ContainsFunc(r.Nodes, func(n *Node) bool {
		return n.Epoch == epoch.Number && (n.Use == Incoming || n.Use == Leaving || n.unsettled())
	})
}

func (r *Record) epochStatus() []events.EpochStatus {
	epochs := make([]events.EpochStatus, len(r.Epochs))
	for i, epoch := range r.Epochs {
		nodes := filter(r.Nodes, func(n *Node) bool { return n.Epoch == epoch.Number })
		status := events.EpochStatus{
			Epoch: epoch.Number, State: events.StateStable, InstanceType: epoch.InstanceType, Details: epoch.Details,
			Count: len(nodes), Ready: count(nodes, func(n *Node) bool { return n.ready() && n.Use != Leaving }),
		}
		if status.InstanceType == "" && len(nodes) > 0 {
			status.InstanceType = nodes[0].InstanceType
		}
		switch {
		case len(nodes) == 0 && len(r.Epochs) > 1:
			status.State = events.StatePending
		case r.scaling(epoch):
			status.State = events.StateScaling
		}
		epochs[i] = status
	}
	return epochs
}

func (r *Record) nodeStatus() []events.NodeStatus {
	claims := make(map[Holder]*Claim, len(r.Claims))
	for _, claim := range r.Claims {
		claims[claim.holder()] = claim
	}
	nodes := make([]events.NodeStatus, len(r.Nodes))
	for i, node := range r.Nodes {
		status := events.NodeStatus{
			Node: node.Node, State: string(node.State), Epoch: node.Epoch, Use: string(node.Use), Protected: node.protected(), Surplus: node.surplus(),
		}
		switch {
		case node.going():
			status.State = string(providers.Removing)
		case !node.Drain.Since.IsZero():
			status.State = string(events.Draining)
		case node.vanished():
			status.State = "missing"
		}
		if claim := claims[node.Holder]; node.Use == Held && claim != nil {
			status.Use, status.Claim, status.Source = "claim", claim.Name, claim.Source
		} else if node.Use == Held {
			status.Use = "base"
		}
		nodes[i] = status
	}
	return nodes
}

func (r *Record) claimStatus() []events.ClaimStatus {
	held := map[Holder][]string{}
	for _, node := range r.Nodes {
		if node.Use == Held {
			held[node.Holder] = append(held[node.Holder], node.ID)
		}
	}
	claims := make([]events.ClaimStatus, len(r.Claims))
	for i, claim := range r.Claims {
		claims[i] = events.ClaimStatus{
			Name: claim.Name, Source: claim.Source, Count: claim.Count, Granted: claim.Granted, ExpiresAt: claim.ExpiresAt,
			Reason: claim.Reason, Nodes: append([]string{}, held[claim.holder()]...),
		}
	}
	return claims
}

func (r *Record) requestStatus(served bool) []events.RequestStatus {
	requests := make([]events.RequestStatus, 0, len(r.Open)+len(r.Parked))
	add := func(ticket *Ticket, deadline time.Time, attempts int, waitingFor string) {
		requests = append(requests, events.RequestStatus{
			ID: ticket.id(), Source: ticket.source(), Action: ticket.Action, Sequence: ticket.Sequence,
			Deadline: deadline, Attempts: attempts, WaitingFor: waitingFor,
		})
	}
	p := r.progress()
	for _, open := range r.Open {
		add(&open.Ticket, open.Deadline, open.Attempts, r.waitingForGiven(open, p))
	}
	for _, parked := range r.Parked {
		add(&parked.Ticket, parked.Deadline, 0, "a decision: "+r.whyParked(served))
	}
	return requests
}

// pauseStatus shows a pause of both directions as one.
func (r *Record) pauseStatus() []events.PauseStatus {
	pauses := []events.PauseStatus{}
	for _, pause := range r.Pauses {
		twin := slices.IndexFunc(pauses, func(p events.PauseStatus) bool {
			return p.Source == pause.Source && p.Reason == pause.Reason && p.Until.Equal(pause.Until)
		})
		if twin >= 0 {
			pauses[twin].Direction = ""
			continue
		}
		pauses = append(pauses, events.PauseStatus(pause))
	}
	return pauses
}

func (r *Record) nextTry(now time.Time) time.Time {
	var next time.Time
	consider := func(at time.Time) {
		if at.After(now) {
			next = earliest(next, at)
		}
	}
	consider(r.NextList)
	consider(r.Growth.NextTry)
	consider(r.Owed.Tries.NextTry)
	for _, claim := range r.Claims {
		consider(claim.Pin.Tries.NextTry)
	}
	for _, step := range r.Steps {
		consider(step.Tries.NextTry)
	}
	for _, node := range r.Nodes {
		consider(node.Removal.NextTry)
	}
	return next
}
