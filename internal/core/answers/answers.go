// Package answers keeps each request from the moment that it is read until its one result is stored: undecided, then
// open, then in the outbox.
package answers

import (
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

const (
	// maxOutbox is how many unstored results stop a group from deciding anything new.
	maxOutbox = 1024
	// Past maxUndecided, or that many named nodes in all, requests wait in the stream instead of the record.
	maxUndecided      = 256
	maxUndecidedNodes = 2 * events.MaxNamedNodes
)

// Answers is the requests that the record knows.
type Answers struct {
	Cursor Cursor `json:"cursor"`
	// Serial numbers open requests, claims and lanes. Stream sequences cannot: they restart with the stream.
	Serial uint64 `json:"serial,omitempty"`
	// LastFailed is replaced, never changed.
	LastFailed *events.FailedRequest `json:"lastFailed,omitempty"`

	// These are oldest first.
	Undecided []*Undecided `json:"-"`
	Open      []*Open      `json:"-"`
	Outbox    []*Outgoing  `json:"-"`
	// Stored are the results of the outbox that the results stream now has. They leave it when the decision ends,
	// because the worker has not looked up the keys that it saw there.
	Stored []events.Key `json:"-"`
}

// Clone is a copy with an empty outbox.
func (a *Answers) Clone() *Answers {
	return &Answers{Cursor: a.Cursor, Serial: a.Serial, Undecided: each.Clone(a.Undecided), Open: each.Clone(a.Open)}
}

// NextSerial gives out a serial.
func (a *Answers) NextSerial() uint64 {
	a.Serial++
	return a.Serial
}

// Get returns the open request with a serial, or nil.
func (a *Answers) Get(serial uint64) *Open {
	if i, found := each.Search(a.Open, serial); found {
		return a.Open[i]
	}
	return nil
}

// Where lists the open requests that match.
func (a *Answers) Where(match func(*Open) bool) []*Open { return each.Filter(a.Open, match) }

// First returns the oldest open request that matches, or nil.
func (a *Answers) First(match func(*Open) bool) *Open { return each.Find(a.Open, match) }

// Heir returns the first absolute request for a holder after a serial, or nil.
func (a *Answers) Heir(holder demand.Holder, after uint64) *Open {
	return a.First(func(o *Open) bool { return o.Serial > after && o.Holder == holder && o.Absolute() && !o.Doomed() })
}

// Crowded refuses a request that would have to wait when too many do.
func (a *Answers) Crowded() *turn.Cause {
	if len(a.Open) < settings.MaxOpen {
		return nil
	}
	return turn.Because(events.Limit, "%d requests already wait on the provider", settings.MaxOpen)
}

// Postpone keeps a request that cannot be decided yet, and reports whether there was room.
func (a *Answers) Postpone(request Undecided) bool {
	named := 0
	for _, earlier := range a.Undecided {
		named += len(earlier.Request.Nodes)
	}
	if len(a.Undecided) >= maxUndecided || named >= maxUndecidedNodes {
		return false
	}
	request.Request.Reason = turn.Clip(request.Request.Reason)
	a.Undecided = append(a.Undecided, &request)
	return true
}

// Pending returns the fingerprint of every request that is read and whose result is not known to be stored.
// Whatever it does not name has either a stored result or none at all. The map has room for so many more.
func (a *Answers) Pending(room int) map[events.Key]string {
	pending := make(map[events.Key]string, len(a.Undecided)+len(a.Open)+len(a.Outbox)+room)
	for _, request := range a.Undecided {
		pending[request.Key] = request.Fingerprint
	}
	for _, open := range a.Open {
		pending[open.Key] = open.Fingerprint
	}
	for _, outgoing := range a.Outbox {
		pending[outgoing.Key] = outgoing.Result.Fingerprint
	}
	return pending
}
