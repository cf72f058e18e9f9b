// Package ledger keeps an account's groups within its limits, whichever workers have them.
//
// The ledger is one record, changed by compare-and-swap, with an entry for each group. A group raises its entry
// before it asks for nodes and lowers it once they are gone, so the entries never add up to less than exists.
package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/internal/store"
)

const format = 1

type entry struct {
	group.Resources
	// Record and Number are those of the booking that wrote it.
	Record string `json:"record"`
	Number uint64 `json:"number"`
}

type document struct {
	Format int              `json:"format"`
	Groups map[string]entry `json:"groups"`
}

// Account is an account as one worker knows it.
type Account struct {
	Name   string
	Limits group.Resources
	// Groups must each have an entry before any may grow: one that has none may be using anything.
	Groups []string
	// Counts reports whether an entry is still that of one of the account's groups.
	Counts func(group string) bool
}

// Request is one group's booking.
type Request struct {
	Group string
	// Record is the id of the group's record. Booking numbers start again with a new one.
	Record string
	group.Booking
}

type waiter struct {
	Request
	account Account
	booked  chan group.Booked
}

// Ledger writes one worker's bookings. Those that arrive for an account during one swap share the next.
type Ledger struct {
	mu sync.Mutex
	// queues has a key for each account that is being written.
	queues map[string][]waiter
}

// New returns a ledger with no booking under way.
func New() *Ledger { return &Ledger{queues: map[string][]waiter{}} }

// Book writes a group's entry, with as many of the nodes that it asks for as fit.
func (l *Ledger) Book(ctx context.Context, s *store.Store, account Account, request Request) group.Booked {
	own := waiter{request, account, make(chan group.Booked, 1)}
	l.mu.Lock()
	queue, busy := l.queues[account.Name]
	l.queues[account.Name] = append(queue, own)
	l.mu.Unlock()
	if !busy {
		go l.flush(ctx, s, account.Name)
	}
	return <-own.booked
}

func (l *Ledger) flush(ctx context.Context, s *store.Store, account string) {
	for {
		l.mu.Lock()
		batch := l.queues[account]
		if l.queues[account] = nil; len(batch) == 0 {
			delete(l.queues, account)
		}
		l.mu.Unlock()
		if len(batch) == 0 {
			return
		}

		verdicts, err := write(ctx, s, account, batch)
		// Each lost swap is another worker's progress, so there is nothing to wait for.
		for errors.Is(err, store.ErrLost) {
			verdicts, err = write(ctx, s, account, batch)
		}
		for i, w := range batch {
			if err != nil {
				w.booked <- group.Booked{Booking: w.Booking, Err: err}
			} else {
				w.booked <- verdicts[i]
			}
		}
	}
}

func write(ctx context.Context, s *store.Store, account string, batch []waiter) ([]group.Booked, error) {
	stored, err := s.Load(ctx, store.Usages, account)
	if err != nil {
		return nil, err
	}
	doc := document{Format: format, Groups: map[string]entry{}}
	if stored.Data != nil {
		if err := json.Unmarshal(stored.Data, &doc); err != nil {
			return nil, fmt.Errorf("read the usage of account %s: %w", account, err)
		}
	}
	if doc.Format > format {
		return nil, fmt.Errorf("the usage of account %s: %w", account, group.ErrNewerFormat)
	}
	verdicts := make([]group.Booked, len(batch))
	for i, w := range batch {
		verdicts[i] = doc.book(w.account, w.Request)
	}
	data, err := json.Marshal(doc)
	if err == nil {
		_, err = s.Swap(ctx, store.Usages, account, stored.Revision, data, 0)
	}
	return verdicts, err
}

var errLate = errors.New("a later booking of the group stands")

func (d *document) book(account Account, request Request) group.Booked {
	booked := group.Booked{Booking: request.Booking}
	if last := d.Groups[request.Group]; last.Record == request.Record && last.Number > request.Number {
		booked.Err = errLate
		return booked
	}
	own := entry{Resources: request.Have, Record: request.Record, Number: request.Number}
	d.Groups[request.Group] = own
	if request.Count == 0 {
		return booked
	}
	for _, name := range account.Groups {
		if _, entered := d.Groups[name]; !entered {
			booked.Err = fmt.Errorf("group %s has not said yet how much of account %s it uses", name, account.Name)
			return booked
		}
	}

	var used group.Resources
	for name, other := range d.Groups {
		if account.Counts(name) {
			used = used.Plus(1, other.Resources)
		}
	}
	room, limit := account.Limits.Room(used, request.Each)
	if booked.Granted = min(room, request.Count); room < request.Count {
		booked.Full = limit
		if request.Whole {
			booked.Granted = 0
		}
	}
	own.Resources = own.Plus(booked.Granted, request.Each)
	d.Groups[request.Group] = own
	return booked
}
