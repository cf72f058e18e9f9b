// Package directory reads which groups there are and how they stand, for programs that are not workers.
package directory

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scaler/scaler/internal/broker/membership"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/pkg/events"
)

const concurrentReads = 32

// ErrUnknownGroup means that no worker serves a group, and none ever did.
var ErrUnknownGroup = errors.New("no worker serves that group")

// Directory reads one namespace's records.
type Directory struct {
	store *store.Store
}

// New contacts nothing.
func New(s *store.Store) *Directory { return &Directory{store: s} }

// Record returns the record of a group that has been served, or nil.
func (d *Directory) Record(ctx context.Context, name string) (*group.Record, error) {
	if events.ValidateGroup(name) != nil {
		return nil, nil
	}
	stored, err := d.store.Load(ctx, store.Groups, name)
	if err != nil || stored.Data == nil {
		return nil, err
	}
	record, err := group.DecodeRecord(stored.Data)
	if err != nil {
		return nil, fmt.Errorf("group %s: %w", name, err)
	}
	if record.Settings == nil {
		return nil, nil
	}
	return record, nil
}

// Known reports whether a group is served now or was before.
func (d *Directory) Known(ctx context.Context, name string) (bool, error) {
	record, err := d.Record(ctx, name)
	if unreadableRecord(err) || record != nil {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	view, err := membership.Read(ctx, d.store, time.Now())
	return view.Served(name), err
}

// Groups lists, in order, the groups that are served now or were before.
func (d *Directory) Groups(ctx context.Context) ([]string, error) {
	view, names, err := d.candidates(ctx)
	if err != nil {
		return nil, err
	}
	known := make([]bool, len(names))
	err = inParallel(ctx, len(names), func(ctx context.Context, i int) (err error) {
		if known[i] = view.Served(names[i]); !known[i] {
			known[i], err = d.Known(ctx, names[i])
		}
		return err
	})
	var groups []string
	for i, name := range names {
		if known[i] {
			groups = append(groups, name)
		}
	}
	return groups, err
}

// Status describes one group.
func (d *Directory) Status(ctx context.Context, name string) (events.Status, error) {
	view, err := membership.Read(ctx, d.store, time.Now())
	if err != nil {
		return events.Status{}, err
	}
	return d.status(ctx, view, name)
}

// Statuses describes every group, in order of name. One whose record cannot be read hides no other: it is
// shown as failing, with no sizes and with the cause as its last error.
func (d *Directory) Statuses(ctx context.Context) ([]events.Status, error) {
	view, names, err := d.candidates(ctx)
	if err != nil {
		return nil, err
	}
	statuses := make([]events.Status, len(names))
	err = inParallel(ctx, len(names), func(ctx context.Context, i int) (err error) {
		switch statuses[i], err = d.status(ctx, view, names[i]); {
		case unreadableRecord(err):
			statuses[i] = unreadable(names[i], view.Served(names[i]), err)
		case !errors.Is(err, ErrUnknownGroup):
			return err
		}
		return nil
	})
	return slices.DeleteFunc(statuses, func(s events.Status) bool { return s.Group == "" }), err
}

func (d *Directory) status(ctx context.Context, view membership.View, name string) (events.Status, error) {
	record, err := d.Record(ctx, name)
	switch {
	case err != nil:
		return events.Status{}, err
	case record == nil && !view.Served(name):
		return events.Status{}, ErrUnknownGroup
	case record == nil:
		record = unwritten(name)
	}
	return record.Status(view.Served(name), time.Now()), nil
}

func unreadableRecord(err error) bool {
	return errors.Is(err, group.ErrNewerFormat) || errors.Is(err, group.ErrDamaged)
}

// unwritten stands in for the record of a group whose worker is about to write the first one.
func unwritten(name string) *group.Record {
	return &group.Record{Group: name, Settings: &group.Settings{}}
}

func unreadable(name string, served bool, cause error) events.Status {
	now := time.Now()
	status := unwritten(name).Status(served, now)
	status.State = events.StateFailing
	status.LastError = &events.ErrorStatus{Reason: events.ProviderError, Message: cause.Error(), At: now}
	return status
}

// candidates lists the names that have a record or a live worker.
func (d *Directory) candidates(ctx context.Context) (membership.View, []string, error) {
	view, err := membership.Read(ctx, d.store, time.Now())
	if err != nil {
		return nil, nil, err
	}
	names, err := d.store.Names(ctx, store.Groups)
	for _, member := range view {
		names = slices.AppendSeq(names, maps.Keys(member.Catalog))
	}
	slices.Sort(names)
	return view, slices.Compact(names), err
}

func inParallel(ctx context.Context, n int, do func(context.Context, int) error) error {
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.SetLimit(concurrentReads)
	for i := range n {
		tasks.Go(func() error { return do(ctx, i) })
	}
	return tasks.Wait()
}
