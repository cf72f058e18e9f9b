package records

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/scaler/scaler/internal/base/jsonout"
	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/bookings"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/history"
	"github.com/scaler/scaler/internal/core/lists"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/core/shares"
	"github.com/scaler/scaler/internal/core/steps"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// Each row is what status shows of a thing, and under "private" the core's own struct. A new field that may be left out
// needs no new format.

type nodeRow struct {
	status.Node
	Private *fleet.Node `json:"private"`
}

type claimRow struct {
	status.Claim
	Private *demand.Claim `json:"private"`
}

type requestRow struct {
	status.Request
	Private request `json:"private"`
}

// request has one member.
type request struct {
	Undecided *answers.Undecided `json:"undecided,omitempty"`
	Open      *answers.Open      `json:"open,omitempty"`
	Outgoing  *answers.Outgoing  `json:"outgoing,omitempty"`
}

type pauseRow struct {
	status.Pause
	Private *demand.Pause `json:"private"`
}

type tombRow struct {
	status.RemovedNode
	Private *fleet.Tomb `json:"private"`
}

type spreadRow struct {
	Private *shares.Spread `json:"private"`
}

type settingsRow struct {
	status.Rules
	Private setup `json:"private"`
}

type setup struct {
	Settings  *settings.Settings            `json:"settings"`
	Templates map[string]providers.Template `json:"templates,omitempty"`
}

// privateRow is all of the books that is in no other table.
type privateRow struct {
	Private rest `json:"private"`
}

type rest struct {
	*books.Standing
	*demand.Demand
	*fleet.Fleet
	*steps.Steps
	*answers.Answers
	*lists.Lists
	*bookings.Bookings
	*shares.Shares
	Cloud     *turn.Cloud         `json:"cloud"`
	History   *history.History    `json:"history"`
	LastError *events.ErrorStatus `json:"lastError,omitempty"`
}

func restOf(b *books.Books) privateRow {
	return privateRow{rest{&b.Standing, b.Demand, b.Fleet, b.Steps, b.Answers, b.Lists, b.Bookings, &b.Shares, &b.Cloud, &b.Chronicle, b.LastError}}
}

// uses has the released word for each phase. A held node's is its holder.
var uses = map[fleet.Phase]string{
	fleet.Booting: "incoming", fleet.Held: "base", fleet.Spare: "spare", fleet.Warm: "warm", fleet.Draining: "leaving", fleet.Removing: "leaving",
	fleet.Foreign: "stranger", fleet.Successor: "stranger", fleet.Recovered: "stranger",
}

func describeNode(b *books.Books, n *fleet.Node) nodeRow {
	node := status.Node{
		NodeStatus: events.NodeStatus{
			Node: n.Node, State: string(n.State), Epoch: n.Epoch, Use: uses[n.Phase], Protected: n.Protected(), Surplus: n.Stuck(),
			CheckIn: string(n.CheckIn), Unhealthy: n.Unhealthy(), Aged: n.Aged,
		},
		Health: n.State, ClaimID: uint64(n.Holder), Reserved: n.Phase == fleet.Booting && n.For != books.SharedLane, NeverReady: n.NeverReady,
		Since: n.Stretch, Price: n.Price, Labels: n.Labels,
	}
	switch {
	case n.Going():
		node.State, node.Until = string(providers.Removing), n.Ended
	case !n.Drain.Since.IsZero():
		node.State = string(events.Draining)
	case n.Vanished():
		node.State = "missing"
	}
	if n.Phase == fleet.Warm && !b.Usable(n) {
		node.Use = uses[fleet.Draining]
	}
	if claim := b.Demand.Claim(n.Holder); n.Phase == fleet.Held && claim != nil {
		node.Use, node.Claim, node.Source, node.Pool = "claim", claim.Name, claim.Source, claim.Share.Pool
	}
	return nodeRow{node, n}
}

func appendClaim(out jsonout.Buffer, c *demand.Claim) ([]byte, error) {
	row := status.Claim{
		ID: c.Serial, Name: c.Name, Source: c.Source, Count: c.Count, Granted: c.Granted, ExpiresAt: c.ExpiresAt, Reason: c.Reason, Scheduled: c.Scheduled,
		Labels: c.Labels, Partial: c.Partial && c.Share.Pool == "", Pool: c.Share.Pool, Ask: c.Share.Ask, Done: c.Share.Done,
	}
	if refusal := c.Share.Refusal; refusal.Reason != "" {
		row.Refusal = &events.ErrorStatus{Reason: refusal.Reason, Message: refusal.Message}
	}
	return appendJSON(out, claimRow{row, c})
}

func appendPause(out jsonout.Buffer, p *demand.Pause) ([]byte, error) {
	return appendJSON(out, pauseRow{status.Pause(*p), p})
}

func appendTomb(out jsonout.Buffer, t *fleet.Tomb) ([]byte, error) {
	return appendJSON(out, tombRow{status.RemovedNode{ID: t.ID, ProviderID: t.ProviderID, At: t.At}, t})
}

func describeTicket(t *answers.Ticket, stage status.Stage, deadline time.Time, waitingFor string) status.Request {
	return status.Request{
		RequestStatus: events.RequestStatus{ID: t.ID(), Source: t.Source(), Action: t.Action, Sequence: t.Sequence, Deadline: deadline, WaitingFor: waitingFor},
		Stage:         stage, Stored: t.Stored, Fingerprint: t.Fingerprint,
	}
}

func describeUndecided(b *books.Books, u *answers.Undecided) requestRow {
	row := describeTicket(&u.Ticket, status.Undecided, u.Deadline, "a decision: "+b.WhyUndecided(true))
	row.Request, _ = json.Marshal(u.Request) // an error shows when the private copy is encoded
	return requestRow{row, request{Undecided: u}}
}

func describeOpen(p books.Progress, o *answers.Open) requestRow {
	row := describeTicket(&o.Ticket, status.Open, o.Deadline, p.WaitingFor(o))
	row.Attempts, row.Wanted, row.Added, row.Reason, row.Message = o.Attempts, o.Want, len(o.Added), o.Verdict.Reason, o.Verdict.Message
	return requestRow{row, request{Open: o}}
}

func describeOutgoing(o *answers.Outgoing) requestRow {
	result := &o.Result
	row := status.Request{
		RequestStatus: events.RequestStatus{ID: result.ID, Source: result.Source, Action: result.Action, Sequence: result.Sequence, Attempts: result.Attempts},
		Stage:         status.Answered, Stored: o.Stored, Fingerprint: result.Fingerprint, Added: result.AddedCount,
	}
	if result.Outcome == events.Failed {
		row.Reason, row.Message = result.Reason, result.Message
	}
	return requestRow{row, request{Outgoing: o}}
}

func describeSettings(b *books.Books) settingsRow {
	spec := b.Settings.Specs[0]
	rules := status.Rules{
		MaxOpen: settings.MaxOpen, Template: b.Template(spec.ID), Sources: map[string][]events.Action{}, Admins: b.Settings.Admins, Priorities: map[string]int{},
	}
	rules.Template.InstanceType = cmp.Or(rules.Template.InstanceType, spec.InstanceType)
	for name, source := range b.Settings.Sources {
		if rules.Sources[name] = source.Actions; source.Priority != 0 {
			rules.Priorities[name] = source.Priority
		}
	}
	for _, admin := range b.Settings.Admins {
		if len(rules.Sources) > 0 {
			rules.Sources[admin] = nil
		}
	}
	return settingsRow{rules, setup{b.Settings, b.Cloud.Templates}}
}
