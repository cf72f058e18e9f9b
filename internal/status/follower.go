package status

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/membership"
	"github.com/scaler/scaler/internal/broker/store"
)

const (
	concurrentReads = 32
	// rereadAfter bounds how long a follower misses what leaves no new message: a purged record, a restored stream.
	rereadAfter = 10 * time.Minute
)

// Follower is a copy of many groups. Bringing it up to date fetches only what has changed, however many groups there
// are and however large. It is for one goroutine at a time.
type Follower struct {
	reader *Reader
	chosen func(name string) bool
	tables []TableName

	tail    store.Tail
	readAll time.Time
	groups  map[string]*Group
	// stale names the groups that are still to be read again.
	stale map[string]bool
}

// Follow contacts nothing. It follows some tables of the chosen groups, or of all if chosen is nil.
func (r *Reader) Follow(chosen func(name string) bool, tables ...TableName) *Follower {
	return &Follower{
		reader: r, chosen: chosen, tables: tables, groups: map[string]*Group{}, stale: map[string]bool{},
		tail: r.store.Tail(r.store.StateStream(), r.store.Subject(store.Groups, "*")),
	}
}

// CatchUp reads what has changed, and keeps what it has read if it is interrupted. Unless changed is nil, it hears of
// each such group, one at a time, and gets nil for one that is gone.
func (f *Follower) CatchUp(ctx context.Context, changed func(name string, g *Group)) error {
	if err := f.findStale(ctx); err != nil {
		return err
	}
	var mu sync.Mutex
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.SetLimit(concurrentReads)
	for _, name := range slices.Collect(maps.Keys(f.stale)) {
		mu.Lock()
		earlier := f.groups[name]
		mu.Unlock()
		tasks.Go(func() error {
			g, err := read(ctx, f.reader.store, name, earlier, f.tables)
			if isUnreadable(err) {
				g = unreadable(name, err)
			} else if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			delete(f.stale, name)
			if f.groups[name] = g; g == nil {
				delete(f.groups, name)
			}
			if changed != nil {
				changed(name, g)
			}
			return nil
		})
	}
	return tasks.Wait()
}

func (f *Follower) findStale(ctx context.Context) error {
	s := f.reader.store
	info, err := f.tail.Info(ctx)
	if err != nil {
		return err
	}
	mark := func(name string) {
		if f.chosen == nil || f.chosen(name) {
			f.stale[name] = true
		}
	}
	if !f.tail.Lost(info) && time.Since(f.readAll) < rereadAfter {
		prefix := s.Subject(store.Groups, "")
		return f.tail.ReadTo(ctx, info.State.LastSeq, func(head *jsapi.Message) { mark(strings.TrimPrefix(head.Subject, prefix)) })
	}
	names, err := s.Names(ctx, store.Groups)
	if err != nil {
		return err
	}
	for _, name := range slices.AppendSeq(names, maps.Keys(f.groups)) {
		mark(name)
	}
	f.tail.SkipAll(info)
	f.readAll = time.Now()
	return nil
}

// Listed is a group, and whether a live worker has it in its configuration.
type Listed struct {
	*Group
	Served bool
}

// List catches up, and returns the groups that are served now or were before, in order of name. If it follows
// [Nodes], a pool has those that the chosen groups hold for it.
func (f *Follower) List(ctx context.Context) ([]Listed, error) {
	if err := f.CatchUp(ctx, nil); err != nil {
		return nil, err
	}
	roster, err := f.reader.roster(ctx)
	if err != nil {
		return nil, err
	}
	all := f.beside(roster)
	for name, g := range all {
		if g.Pool() && slices.Contains(f.tables, Nodes) {
			all[name] = Listed{Group: g.gather(all), Served: g.Served}
		}
	}
	return slices.SortedFunc(maps.Values(all), func(a, b Listed) int { return strings.Compare(a.Summary.Group, b.Summary.Group) }), nil
}

// beside adds what the roster knows: which groups are served, and those that are not yet written.
func (f *Follower) beside(roster membership.Roster) map[string]Listed {
	all := make(map[string]Listed, len(f.groups))
	for name, g := range f.groups {
		all[name] = Listed{Group: g}
	}
	for _, worker := range roster {
		for name := range worker.Catalog {
			g := all[name].Group
			if g == nil {
				g = unwritten(name)
			}
			all[name] = Listed{Group: g, Served: true}
		}
	}
	return all
}
