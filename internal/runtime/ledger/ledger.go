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

	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/core/bookings"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/status"
)

const format = 1

type entry struct {
	settings.Resources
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
	Limits settings.Resources
	// Groups must each have an entry before any may grow: one that has none may be using anything.
	Groups []string
}

// Request is one group's booking.
type Request struct {
	Group string
	// Record is the id of the group's record. Booking numbers start again with a new one.
	Record string
	bookings.Booking
}

type waiter struct {
	Request
	account Account
	booked  chan bookings.Booked
}

// Ledger writes one worker's bookings. Those that arrive for an account during one swap share the next.
type Ledger struct {
	accountOf func(group string) string
	// searched has a key for each account in which all the groups that are not configured have been entered.
	searched sync.Map

	mu sync.Mutex
	// queues has a key for each account that is being written.
	queues map[string][]waiter
}

// New returns a ledger for one configuration, which gives each group an account, or "" if it does not have the group.
func New(accountOf func(group string) string) *Ledger {
	return &Ledger{accountOf: accountOf, queues: map[string][]waiter{}}
}

// Book writes a group's entry, with as many of the nodes that it asks for as fit.
func (l *Ledger) Book(ctx context.Context, s *store.Store, account Account, request Request) bookings.Booked {
	own := waiter{request, account, make(chan bookings.Booked, 1)}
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

		verdicts, err := l.write(ctx, s, account, batch)
		// Each lost swap is another worker's progress, so there is nothing to wait for.
		for errors.Is(err, store.ErrLost) {
			verdicts, err = l.write(ctx, s, account, batch)
		}
		for i, w := range batch {
			if err != nil {
				w.booked <- bookings.Booked{Booking: w.Booking, Err: err}
			} else {
				w.booked <- verdicts[i]
			}
		}
	}
}

func (l *Ledger) write(ctx context.Context, s *store.Store, account string, batch []waiter) ([]bookings.Booked, error) {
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
		return nil, fmt.Errorf("the usage of account %s: %w", account, status.ErrNewer)
	}
	b := books{document: doc, Ledger: l, store: s, account: account}
	verdicts := make([]bookings.Booked, len(batch))
	for i, w := range batch {
		verdicts[i] = b.book(ctx, w.account, w.Request)
	}
	data, err := json.Marshal(doc)
	if err == nil {
		_, err = s.Swap(ctx, store.Usages, account, stored.Revision, data, 0)
	}
	if err == nil && b.entered {
		l.searched.Store(account, true)
	}
	return verdicts, err
}

// books is an account's ledger during one swap.
type books struct {
	document
	*Ledger
	store   *store.Store
	account string
	// entered is set once enterAbsent has run, and reviewed once dropForgotten has.
	entered, reviewed bool
}

var errLate = errors.New("a later booking of the group stands")

func (b *books) book(ctx context.Context, account Account, request Request) (booked bookings.Booked) {
	booked = bookings.Booked{Booking: request.Booking}
	if last := b.Groups[request.Group]; last.Record == request.Record && last.Number > request.Number {
		booked.Err = errLate
		return booked
	}
	b.Groups[request.Group] = entry{request.Have, request.Record, request.Number}
	defer func() { b.Groups[request.Group] = entry{booked.Entry(), request.Record, request.Number} }()
	if request.Count == 0 {
		return booked
	}
	if booked.Err = errors.Join(b.awaitEntries(ctx, account.Groups), b.enterAbsent(ctx)); booked.Err != nil {
		return booked
	}

	room, limit := account.Limits.Room(b.used(), request.Each)
	if room < request.Count {
		if booked.Err = b.dropForgotten(ctx); booked.Err != nil {
			return booked
		}
		room, limit = account.Limits.Room(b.used(), request.Each)
	}
	if booked.Granted = min(room, request.Count); room < request.Count {
		booked.Full, booked.Absent = limit, b.absent()
		if request.Whole {
			booked.Granted = 0
		}
	}
	return booked
}

func (d *document) used() (used settings.Resources) {
	for _, entry := range d.Groups {
		used = used.Plus(1, entry.Resources)
	}
	return used
}
