package status

import (
	"cmp"
	"context"
	"sort"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/pkg/events"
)

// countWithin bounds what counting adds to a status, which is of use without it.
const countWithin = 2 * time.Second

// Behind reports whether requests may be piling up in the stream.
func (g Listed) Behind() bool { return g.Unreadable == nil && (!g.Served || g.Cloud.Failing) }

// CountUnread counts the unread requests of each group that is behind. It gives 0 where it may not, or cannot, read them.
func (r *Reader) CountUnread(ctx context.Context, groups ...Listed) []int {
	counts := make([]int, len(groups))
	ctx, cancel := context.WithTimeout(ctx, countWithin)
	defer cancel()
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.SetLimit(concurrentReads)
	for i, g := range groups {
		if g.Behind() && ctx.Err() == nil {
			tasks.Go(func() error {
				unread, err := r.Unread(ctx, g.Group, events.MaxUnread)
				counts[i] = len(unread)
				return err
			})
		}
	}
	_ = tasks.Wait()
	return counts
}

// Unread returns the first requests that a group's record has not read.
func (r *Reader) Unread(ctx context.Context, g *Group, limit int) (unread []store.Request, err error) {
	err = r.store.Conn.UnlessDenied(ctx, "MSG.GET."+r.store.Namespace.RequestsStream(), func(ctx context.Context) error {
		after, err := r.lastRead(ctx, g.Cursor)
		if err == nil {
			unread, err = r.store.Requests(ctx, g.Group, after, limit)
		}
		return err
	})
	return unread, err
}

// lastRead is the cursor's sequence, unless the stream was made again or restored, and gives sequences out a second time.
func (r *Reader) lastRead(ctx context.Context, cursor Cursor) (sequence uint64, err error) {
	beyond := func(i int) bool {
		request, failure := r.store.RequestFrom(ctx, uint64(i)+1)
		err = cmp.Or(err, failure)
		return request.Sequence == 0 || !cursor.Covers(request.Sequence, request.Time)
	}
	switch last := int(cursor.Sequence); {
	case last > 0 && !beyond(last-1):
		sequence = cursor.Sequence
	case last > 0 && !beyond(0):
		sequence = uint64(sort.Search(last, beyond))
	}
	return sequence, err
}
