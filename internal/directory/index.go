package directory

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/membership"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/pkg/events"
)

// rereadAfter bounds how long an index misses what leaves no new message: a purged record, a restored stream.
const rereadAfter = 10 * time.Minute

// Summary is what a list of groups shows of one.
type Summary struct {
	Group    string            `json:"group"`
	Account  string            `json:"account"`
	Provider string            `json:"provider"`
	State    events.GroupState `json:"state"`
	Served   bool              `json:"served"`
	Held     bool              `json:"held"`
	Paused   bool              `json:"paused"`
	Max      int               `json:"max"`
	Target   int               `json:"target"`
	Ready    int               `json:"ready"`
	Open     int               `json:"open"`
	// Fault is why the group is failing, or why its record is unreadable.
	Fault      string `json:"fault,omitempty"`
	Unreadable bool   `json:"unreadable,omitempty"`
	// Written is when the record was stored. It is zero while there is none.
	Written time.Time `json:"-"`
}

// Index sums up every group, reading only the records that changed since it last did. It is for one goroutine.
type Index struct {
	store    *store.Store
	recorded map[string]Summary
	// Every record up to sequence, of the stream made at created, is in recorded.
	sequence uint64
	created  time.Time
	readAll  time.Time
}

// NewIndex contacts nothing.
func NewIndex(s *store.Store) *Index { return &Index{store: s} }

// Summaries returns the groups that are served now or were before, in order of name.
func (x *Index) Summaries(ctx context.Context) ([]Summary, error) {
	if err := x.catchUp(ctx); err != nil {
		return nil, err
	}
	view, err := membership.Read(ctx, x.store, time.Now())
	if err != nil {
		return nil, err
	}
	all := maps.Clone(x.recorded)
	for _, member := range view {
		for name := range member.Catalog {
			summary, recorded := all[name]
			if !recorded {
				summary = summarize(unwritten(name))
			}
			summary.Served = true
			all[name] = summary
		}
	}
	return slices.SortedFunc(maps.Values(all), func(a, b Summary) int { return strings.Compare(a.Group, b.Group) }), nil
}

// catchUp changes nothing if it fails.
func (x *Index) catchUp(ctx context.Context) error {
	info, err := x.store.Info(ctx, x.store.StateStream())
	if err != nil {
		return err
	}
	last := info.State.LastSeq
	afresh := !info.Created.Equal(x.created) || last < x.sequence || time.Since(x.readAll) > rereadAfter
	var names []string
	if afresh {
		names, err = x.store.Names(ctx, store.Groups)
	} else {
		names, err = x.changedUpTo(ctx, last)
	}
	if err != nil {
		return err
	}
	summaries := make([]*Summary, len(names))
	err = inParallel(ctx, len(names), func(ctx context.Context, i int) (err error) {
		summaries[i], err = x.read(ctx, names[i])
		return err
	})
	if err != nil {
		return err
	}
	if afresh {
		x.recorded, x.created, x.readAll = make(map[string]Summary, len(names)), info.Created, time.Now()
	}
	for i, name := range names {
		if summaries[i] == nil {
			delete(x.recorded, name)
		} else {
			x.recorded[name] = *summaries[i]
		}
	}
	x.sequence = last
	return nil
}

// changedUpTo names the records written since the last call. The stream keeps only a record's newest write, so one
// that is written again meanwhile moves past last, where the next call finds it.
func (x *Index) changedUpTo(ctx context.Context, last uint64) ([]string, error) {
	var names []string
	for next := x.sequence + 1; next <= last; {
		query := jsapi.Query{Sequence: next, NextFor: x.store.Subject(store.Groups, "*")}
		head, err := jsapi.Get(ctx, x.store.Conn, x.store.StateStream(), query)
		if err != nil || head == nil {
			return names, err
		}
		names = append(names, strings.TrimPrefix(head.Subject, x.store.Subject(store.Groups, "")))
		next = head.Sequence + 1
	}
	return names, nil
}

// read returns nil for a group that was never served.
func (x *Index) read(ctx context.Context, name string) (*Summary, error) {
	stored, err := x.store.Load(ctx, store.Groups, name)
	if err != nil || stored.Data == nil {
		return nil, err
	}
	record, err := group.DecodeRecord(stored.Data)
	if err != nil {
		return &Summary{Group: name, State: events.StateFailing, Fault: err.Error(), Unreadable: true}, nil
	}
	if record.Settings == nil {
		return nil, nil
	}
	summary := summarize(record)
	summary.Written = stored.Time
	return &summary, nil
}

func summarize(record *group.Record) Summary {
	summary := Summary{
		Group: record.Group, Account: record.Settings.Account, Provider: record.Settings.Provider,
		State: record.State(), Held: record.Held, Paused: len(record.Pauses) > 0,
		Max: record.Settings.Max, Target: record.Target(), Ready: record.Ready(), Open: len(record.Open) + len(record.Parked),
	}
	if summary.State == events.StateFailing && record.LastError != nil {
		summary.Fault = record.LastError.Message
	}
	return summary
}
