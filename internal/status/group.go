package status

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// Described are the tables that [Group.Status] needs.
var Described = []TableName{Nodes, Claims, Requests, Pauses, Settings}

// Group is a document with the rows of the tables that were asked for. It is never changed.
type Group struct {
	Summary
	// Written is zero for a group whose worker is about to write its first document.
	Written time.Time
	// Unreadable wraps [ErrNewer] or [ErrDamaged]. Such a group is failing, with no sizes and with this as its last error.
	Unreadable error

	Nodes    []Node
	Claims   []Claim
	Requests []Request
	Pauses   []Pause
	Removed  []RemovedNode
	Lines    []HistoryLine
	Rules    Rules

	pages map[string]Rows
	// unreadMembers are those of a pool's members whose nodes it lacks.
	unreadMembers []string
}

// read returns nil for a group that was never served. It takes the pages that it can from an earlier reading.
func read(ctx context.Context, from Loader, name string, earlier *Group, tables []TableName) (*Group, error) {
	if events.ValidateGroup(name) != nil {
		return nil, nil
	}
	f, err := Fetch(ctx, from, name, &Fetched{Pages: cmp.Or(earlier, &Group{}).pages}, tables...)
	if f == nil || f.Account == "" {
		return nil, err
	}
	g := &Group{Summary: f.Summary, Written: f.Written, pages: f.Pages}
	for _, table := range tables {
		switch rows := f.Rows(table); table {
		case Nodes:
			g.Nodes, err = Decode[Node](rows)
		case Claims:
			g.Claims, err = Decode[Claim](rows)
		case Requests:
			g.Requests, err = Decode[Request](rows)
		case Pauses:
			g.Pauses, err = Decode[Pause](rows)
		case Removed:
			g.Removed, err = Decode[RemovedNode](rows)
		case History:
			g.Lines, err = Decode[HistoryLine](rows)
		case Settings:
			var rules []Rules
			if rules, err = Decode[Rules](rows); len(rules) > 0 {
				g.Rules = rules[0]
			}
		}
		if err != nil {
			return nil, fmt.Errorf("group %s: %w", name, err)
		}
	}
	return g, nil
}

func isUnreadable(err error) bool { return errors.Is(err, ErrNewer) || errors.Is(err, ErrDamaged) }

func unreadable(name string, cause error) *Group {
	fault := &events.ErrorStatus{Reason: events.ProviderError, Message: cause.Error(), At: time.Now()}
	return &Group{Summary: Summary{Group: name, State: events.StateFailing, LastError: fault}, Unreadable: cause}
}

func unwritten(name string) *Group {
	return &Group{Summary: Summary{Group: name, State: events.StatePending}}
}

// Status describes a group that was read with the [Described] tables. Served says whether a live worker has it in its
// configuration.
func (g *Group) Status(served bool, now time.Time) events.Status {
	status := events.Status{
		Group: g.Group, Account: g.Account, Provider: g.Provider, State: g.State, Served: served, Held: g.Held,
		Min: g.Min, Max: g.Max, Base: g.Base, Target: g.Target, Size: g.Size, Ready: g.Ready, Epoch: g.Epoch,
		Epochs: append([]events.EpochStatus{}, g.Epochs...), Nodes: make([]events.NodeStatus, len(g.Nodes)),
		Claims: make([]events.ClaimStatus, len(g.Claims)), Open: g.waiting(served), Pauses: g.pausesInForce(),
		LastError: g.LastError, LastFailed: g.LastFailed, Sequence: g.Cursor.Sequence,
		SingleUse: g.SingleUse, MaxRemoval: g.MaxRemoval, ChecksIn: g.ChecksIn, DrainVia: g.DrainVia,
		Spares: g.Spares, Health: g.Health, Admins: g.Rules.Admins,
		SoldOut: g.soldOut(now), Condition: g.Condition(served, now), Members: slices.Clone(g.Members),
	}
	if g.NextTry.After(now) {
		status.NextTry = g.NextTry
	}
	held := map[uint64][]string{}
	for i, node := range g.Nodes {
		if status.Nodes[i] = node.NodeStatus; node.Use == "claim" {
			held[node.ClaimID] = append(held[node.ClaimID], node.ID)
		}
	}
	for i, claim := range g.Claims {
		status.Claims[i] = events.ClaimStatus{
			Name: claim.Name, Source: claim.Source, Count: claim.Count, Granted: claim.Granted, ExpiresAt: claim.ExpiresAt,
			Reason: claim.Reason, Nodes: append([]string{}, held[claim.ID]...),
			Pool: claim.Pool, Labels: claim.Labels, Partial: claim.Partial, Priority: g.Rules.Priorities[claim.Source],
		}
	}
	return status
}

// soldOut drops the marks that have lapsed: a document is not written again just because one of its times has passed.
func (g *Group) soldOut(now time.Time) []events.SoldOutStatus {
	marks := []events.SoldOutStatus{}
	for _, mark := range g.SoldOut {
		// Earlier releases give the main spec's label.
		if mark.Spec == "spec" {
			mark.Spec = cmp.Or(g.Rules.Template.InstanceType, MainSpec)
		}
		if mark.Until.After(now) {
			marks = append(marks, mark)
		}
	}
	return marks
}

// waiting lists the open requests, then the undecided.
func (g *Group) waiting(served bool) []events.RequestStatus {
	open, undecided := []events.RequestStatus{}, []events.RequestStatus{}
	for _, request := range g.Requests {
		switch request.Stage {
		case Open:
			open = append(open, request.RequestStatus)
		case Undecided:
			if !served {
				request.WaitingFor = "a decision: no live worker serves the group"
			}
			undecided = append(undecided, request.RequestStatus)
		}
	}
	return append(open, undecided...)
}

// pausesInForce shows a pause of both directions as one.
func (g *Group) pausesInForce() []events.PauseStatus {
	pauses := []events.PauseStatus{}
	for _, pause := range g.Pauses {
		twin := slices.IndexFunc(pauses, func(p events.PauseStatus) bool {
			return p.Source == pause.Source && p.Reason == pause.Reason && p.Until.Equal(pause.Until)
		})
		if twin >= 0 {
			pauses[twin].Direction = ""
		} else {
			pauses = append(pauses, pause)
		}
	}
	return pauses
}

// Pending has the rows of Requests by key. Whatever it does not name has either a stored result or none at all.
func (g *Group) Pending() map[events.Key]*Request {
	pending := make(map[events.Key]*Request, len(g.Requests))
	for i := range g.Requests {
		request := &g.Requests[i]
		for _, source := range tokens(request.Source) {
			for _, id := range tokens(request.ID) {
				pending[events.Key{Group: g.Group, Source: source, ID: id}] = request
			}
		}
	}
	return pending
}

// tokens are what a row's id or source may be in a subject. A row has the token itself where no request spelled it out.
func tokens(name string) []string { return []string{events.Token(name), name} }

// From reports whether a source sent the request.
func (r *Request) From(source string) bool {
	return slices.Contains(tokens(r.Source), events.Token(source))
}

// Asked is what an undecided request asks for. It is read without the checks that a sender's has to pass: it has
// passed them, and storing it can make it longer than they allow.
func (r *Request) Asked() events.Request {
	type unchecked events.Request
	var stored struct {
		unchecked
		TTL, Timeout providers.Duration
	}
	// A worker wrote it. What a later release has changed in it is left out.
	_ = json.Unmarshal(r.Request, &stored)
	asked := events.Request(stored.unchecked)
	asked.TTL, asked.Timeout = time.Duration(stored.TTL), time.Duration(stored.Timeout)
	return asked
}

// Covers reports whether the request with a sequence and a time had been read. The time tells one of a stream that was
// made again, whose sequences are low.
func (c Cursor) Covers(sequence uint64, stored time.Time) bool {
	return sequence <= c.Sequence && !stored.After(c.Time)
}
