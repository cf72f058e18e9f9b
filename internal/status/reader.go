package status

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/broker/membership"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/pkg/events"
)

// ErrUnknownGroup means that no worker serves a group, and none ever did.
var ErrUnknownGroup = errors.New("no worker serves that group")

// Reader reads one namespace's documents, for programs that are not workers. It is safe for concurrent use.
type Reader struct {
	store *store.Store
}

// NewReader contacts nothing.
func NewReader(s *store.Store) *Reader { return &Reader{store: s} }

// Stored returns a group with some of its tables, or nil if no worker has written it.
func (r *Reader) Stored(ctx context.Context, name string, tables ...TableName) (*Group, error) {
	return read(ctx, r.store, name, nil, tables)
}

// Group is Stored, but it returns an empty group for one that is served and not yet written, and otherwise
// [ErrUnknownGroup].
func (r *Reader) Group(ctx context.Context, name string, tables ...TableName) (*Group, error) {
	if g, err := r.Stored(ctx, name, tables...); g != nil || err != nil {
		return g, err
	}
	roster, err := r.roster(ctx)
	if err != nil || !roster.Served(name) {
		return nil, cmp.Or(err, ErrUnknownGroup)
	}
	return unwritten(name), nil
}

// Known reports whether a group is served now or was before, even if it cannot be read.
func (r *Reader) Known(ctx context.Context, name string) (bool, error) {
	_, err := r.Group(ctx, name)
	if isUnreadable(err) || errors.Is(err, ErrUnknownGroup) {
		return isUnreadable(err), nil
	}
	return err == nil, err
}

// Status describes one group.
func (r *Reader) Status(ctx context.Context, name string) (events.Status, error) {
	roster, err := r.roster(ctx)
	if err != nil {
		return events.Status{}, err
	}
	g, err := r.Gathered(ctx, name, Described...)
	if err != nil || (g == nil && !roster.Served(name)) {
		return events.Status{}, cmp.Or(err, ErrUnknownGroup)
	}
	listed := Listed{Group: cmp.Or(g, unwritten(name)), Served: roster.Served(name)}
	status := listed.Status(listed.Served, time.Now())
	status.Unread = r.CountUnread(ctx, listed)[0]
	return status, nil
}

// Statuses describes every group, in order of name. One that cannot be read hides no other.
func (r *Reader) Statuses(ctx context.Context) ([]events.Status, error) {
	groups, err := r.Follow(nil, Described...).List(ctx)
	statuses, now := make([]events.Status, len(groups)), time.Now()
	for i, unread := range r.CountUnread(ctx, groups...) {
		statuses[i] = groups[i].Status(groups[i].Served, now)
		statuses[i].Unread = unread
	}
	return statuses, err
}

// Names lists, in order, the groups that are served now or were before.
func (r *Reader) Names(ctx context.Context) ([]string, error) {
	roster, err := r.roster(ctx)
	if err != nil {
		return nil, err
	}
	unserved := r.Follow(func(name string) bool { return !roster.Served(name) })
	if err := unserved.CatchUp(ctx, nil); err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(unserved.beside(roster))), nil
}

func (r *Reader) roster(ctx context.Context) (membership.Roster, error) {
	return membership.Read(ctx, r.store, time.Now())
}
