package status

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// This file is frozen: it describes what released workers stored, and must not follow changes to the worker.

const maxOpen1 = 2000

// record1 is as much of a record of format 1 as its status depends on.
type record1 struct {
	Group     string
	Cursor    Cursor
	Settings  *settings1
	Held      bool
	Seen      bool
	Base      int
	Claims    []*claim1
	Pauses    []Pause
	Nodes     []*node1
	Gone      []RemovedNode
	Epochs    []*epoch1
	Parked    []*request1
	Open      []*request1
	Outbox    []outgoing1
	Steps     []*step1
	Growth    tries1
	SoldOut   map[string]time.Time
	LastError *events.ErrorStatus
	NextList  time.Time
	Cloud     struct {
		Bounds    *providers.Bounds
		Templates map[string]providers.Template
	}
	Owed struct {
		Count int
		Tries tries1
	}
}

type settings1 struct {
	Account, Provider string
	Min, Max          int
	Specs             []spec1
	Template          providers.Template
	ScaleDownDelay    time.Duration
	Sources           map[string]struct{ Actions []events.Action }
}

type spec1 struct{ ID, Label, InstanceType string }

type tries1 struct {
	Failures int
	NextTry  time.Time
}

type claim1 struct {
	Claim
	Serial uint64
	Pin    struct{ Tries tries1 }
}

type epoch1 struct {
	Number       int
	InstanceType string
	Details      map[string]string
}

type step1 struct {
	Epoch, Expect, Got int
	Tries              tries1
}

type node1 struct {
	events.Node
	State                       providers.State
	Epoch                       int
	Use                         string
	Holder, For                 uint64
	Watchers, Retire            []uint64
	Protections                 []struct{}
	Guarded, NeverReady         bool
	Lowered, Named              bool
	Dud, Replaced               bool
	Recovered, Successor        bool
	Unlisted, Missing, Accepted time.Time
	Removal                     tries1
	Drain                       struct {
		Since time.Time
		Done  bool
	}
}

type request1 struct {
	events.RequestStatus
	Key         events.Key
	Stored      time.Time
	Fingerprint string
	Request     json.RawMessage

	Serial, Holder                     uint64
	Direction                          events.Direction
	Want, Count, Before, Vacated, Shed int
	Queued                             bool
	Added                              []string
	Verdict                            cause1
}

type cause1 struct {
	Reason  events.Reason
	Message string
}

type outgoing1 struct {
	Stored time.Time
	Result struct {
		events.RequestStatus
		cause1
		Fingerprint string
		AddedCount  int
	}
}

// objects1 is the same record, with its parts as they were stored.
type objects1 struct {
	Settings                                          json.RawMessage
	Nodes, Claims, Pauses, Gone, Parked, Open, Outbox []json.RawMessage
	Cloud                                             struct{ Templates json.RawMessage }
}

// upgradeFormat1 returns the document that a record of format 1 would be now, with all the rows of some tables. Their
// private members together hold the whole record, so a worker carries on from them.
func upgradeFormat1(data []byte, now time.Time, tables []TableName) (Document, error) {
	var r record1
	var stored objects1
	err := json.Unmarshal(data, &r)
	if err == nil && len(tables) > 0 {
		err = json.Unmarshal(data, &stored)
	}
	if err == nil && !r.complete() {
		err = errors.New("a part is missing")
	}
	if err != nil {
		return Document{}, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	document := Document{Format: 1, Version: 1, Summary: r.summary(now), Tables: map[TableName]Table{}}
	for _, table := range tables {
		rows := rows1{Rows: Rows{}}
		switch table {
		case Nodes:
			r.nodeRows(&rows, stored.Nodes)
		case Claims:
			for i, claim := range r.Claims {
				claim.ID = claim.Serial
				addRow(&rows, claim.Claim, stored.Claims[i])
			}
		case Requests:
			r.requestRows(&rows, stored)
		case Pauses:
			for i, pause := range r.Pauses {
				addRow(&rows, pause, stored.Pauses[i])
			}
		case Removed:
			for i, node := range r.Gone {
				addRow(&rows, node, stored.Gone[i])
			}
		case Settings:
			if r.Settings != nil {
				addRow(&rows, r.rules(), object1{"settings": stored.Settings, "templates": stored.Cloud.Templates})
			}
		case Private:
			addRow(&rows, struct{}{}, rows.without(data, "format", "settings", "nodes", "claims", "pauses", "gone", "parked", "open", "outbox"))
		}
		if rows.err != nil {
			return Document{}, fmt.Errorf("%w: %w", ErrDamaged, rows.err)
		}
		if len(rows.Rows) > 0 {
			document.Tables[table] = Table{Rows: rows.Rows}
		}
	}
	return document, nil
}

func (r *record1) complete() bool {
	holes := slices.Contains(r.Claims, nil) || slices.Contains(r.Nodes, nil) || slices.Contains(r.Epochs, nil) ||
		slices.Contains(r.Parked, nil) || slices.Contains(r.Open, nil) || slices.Contains(r.Steps, nil)
	return !holes && (!r.Seen || (r.Settings != nil && len(r.Epochs) > 0))
}

type object1 map[string]json.RawMessage

// rows1 remembers an error, after which its rows are of no use.
type rows1 struct {
	Rows
	err error
}

func addRow[Public any, Kept json.RawMessage | object1](rows *rows1, public Public, private Kept) {
	row, publicErr := json.Marshal(public)
	kept, privateErr := json.Marshal(private)
	if rows.err = cmp.Or(rows.err, publicErr, privateErr); rows.err != nil {
		return
	}
	if row = row[:len(row)-1]; len(row) > 1 {
		row = append(row, ',')
	}
	rows.Rows[uint64(len(rows.Rows)+1)] = fmt.Appendf(row, `"private":%s}`, kept)
}

func (rows *rows1) without(data []byte, members ...string) object1 {
	object := object1{}
	rows.err = cmp.Or(rows.err, json.Unmarshal(data, &object))
	for _, member := range members {
		delete(object, member)
	}
	return object
}

func (r *record1) settings() *settings1 { return cmp.Or(r.Settings, &settings1{}) }

func (r *record1) nodeRows(rows *rows1, stored []json.RawMessage) {
	claims := map[uint64]*claim1{}
	for _, claim := range r.Claims {
		claims[claim.Serial] = claim
	}
	for i, n := range r.Nodes {
		awaited := n.For != 0 || len(n.Watchers) > 0 || n.Lowered
		row := Node{
			NodeStatus: events.NodeStatus{
				Node: n.Node, State: string(n.State), Epoch: n.Epoch, Use: n.Use, Protected: n.protected(),
				Surplus: n.Use != "held" && !awaited && !n.Removal.NextTry.IsZero(),
			},
			Health: n.State, ClaimID: n.Holder, Reserved: n.Use == "incoming" && (n.For != 0 || n.Dud), NeverReady: n.NeverReady,
		}
		switch {
		case !n.Accepted.IsZero() || n.State == providers.Removing:
			row.State = "removing"
		case !n.Drain.Since.IsZero():
			row.State = "draining"
		case n.vanished():
			row.State = "missing"
		}
		if claim := claims[n.Holder]; n.Use == "held" && claim != nil {
			row.Use, row.Claim, row.Source = "claim", claim.Name, claim.Source
		} else if n.Use == "held" {
			row.Use = "base"
		}

		private := rows.without(stored[i], "id", "name", "providerID", "addresses", "zone", "instanceType", "createdAt",
			"use", "lowered", "named", "dud", "replaced", "recovered", "successor")
		private["phase"] = strconv.AppendQuote(nil, n.phase())
		if n.Use == "warm" || n.Use == "leaving" {
			private["reason"] = strconv.AppendQuote(nil, n.reason())
		}
		addRow(rows, row, private)
	}
}

func (n *node1) phase() string {
	switch {
	case n.Use == "incoming":
		return "booting"
	case n.Use == "held":
		return "held"
	case n.Use == "warm":
		return "warm"
	case n.Use == "leaving" && n.Accepted.IsZero():
		return "draining"
	case n.Use == "leaving":
		return "removing"
	case n.Successor:
		return "successor"
	case n.Recovered:
		return "recovered"
	}
	return "foreign"
}

func (n *node1) reason() string {
	switch {
	case n.Dud:
		return "failed"
	case n.Replaced && n.Named:
		return "replaced"
	case n.Replaced:
		return "rolled"
	case n.Lowered && n.Named:
		return "removed"
	case n.Lowered:
		return "shrunk"
	case n.Named:
		return "evicted"
	}
	return "surplus"
}

func (n *node1) vanished() bool  { return !n.Missing.IsZero() && n.Unlisted.IsZero() }
func (n *node1) ready() bool     { return n.State == providers.Ready && !n.vanished() }
func (n *node1) serving() bool   { return n.ready() && n.Use != "leaving" }
func (n *node1) protected() bool { return n.Guarded || len(n.Protections) > 0 }

func (n *node1) unsettled() bool {
	return !n.ready() && (!n.Missing.IsZero() || n.State == providers.Pending || n.State == providers.Removing)
}

func (s *step1) outstanding() int { return max(s.Expect-s.Got, 0) }

func (r *record1) requestRows(rows *rows1, stored objects1) {
	why := "the provider has not listed the group yet"
	if !r.NextList.IsZero() && r.LastError != nil {
		why = "the group cannot be listed: " + r.LastError.Message
	}
	for i, parked := range r.Parked {
		addRow(rows, parked.row(Undecided, "a decision: "+why), object1{"undecided": stored.Parked[i]})
	}
	p := r.progress()
	for i, open := range r.Open {
		addRow(rows, open.row(Open, r.waitingFor(open, p)), object1{"open": stored.Open[i]})
	}
	for i, outgoing := range r.Outbox {
		result := outgoing.Result
		row := Request{RequestStatus: result.RequestStatus, Stage: Answered, Stored: outgoing.Stored, Fingerprint: result.Fingerprint, Added: result.AddedCount}
		if result.Reason != "" {
			row.Reason, row.Message = result.Reason, result.Message
		}
		addRow(rows, row, object1{"outgoing": stored.Outbox[i]})
	}
}

func (q *request1) row(stage Stage, waitingFor string) Request {
	row := Request{
		RequestStatus: q.RequestStatus, Stage: stage, Stored: q.Stored, Fingerprint: q.Fingerprint, Request: q.Request,
		Wanted: q.Want, Added: len(q.Added), Reason: q.Verdict.Reason, Message: q.Verdict.Message,
	}
	row.ID, row.Source, row.WaitingFor = cmp.Or(q.ID, q.Key.ID), cmp.Or(q.Source, q.Key.Source), waitingFor
	return row
}
