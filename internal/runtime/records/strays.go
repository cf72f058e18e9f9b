package records

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/status"
)

// A stray is a group that has requests and was never served. Any sender can make up thousands, so they have a record,
// which every list of the groups reads, only while results are on their way out. At other times a bookmark keeps the cursor.

// readBookmark takes the requests up to the bookmark as answered. A stray's record can have some of them still: its first
// swap expects no record, so it succeeds even if it lands after another worker has made one and deleted it.
func (r *Record) readBookmark(ctx context.Context) error {
	stored, err := r.shelf.Load(ctx, store.Bookmarks, r.books.Group)
	if stored.Data == nil {
		return err
	}
	var bookmark answers.Cursor
	if err := json.Unmarshal(stored.Data, &bookmark); err != nil {
		return err
	}
	a := r.books.Answers
	a.Undecided = slices.DeleteFunc(a.Undecided, func(u *answers.Undecided) bool {
		return bookmark.Covers(answers.Cursor{Sequence: u.Sequence, Time: u.Stored})
	})
	if bookmark.Covers(a.Cursor) {
		a.Cursor = bookmark
	}
	return nil
}

// forgo reports whether a group can do without a record for now, and if so sees that it has none.
// Requests that only wait need none, since the stream has them.
func (r *Record) forgo(ctx context.Context) bool {
	b := r.books
	if b.Settings != nil || len(b.Answers.Outbox) > 0 {
		return false
	}
	if len(b.Answers.Undecided) > 0 {
		return !r.Exists()
	}
	// Only a swap may drop pages: a deletion does not show that another worker has saved the record, and names them still.
	if slices.ContainsFunc(r.tables, func(t *table) bool { return len(t.pages) > 0 }) {
		return false
	}
	cursor := b.Answers.Cursor
	if cursor != (answers.Cursor{}) && (r.Exists() || cursor != r.bookmarked) {
		data, err := json.Marshal(cursor)
		if err == nil {
			_, err = r.shelf.Put(ctx, store.Bookmarks, b.Group, data, r.shelf.StrayTTL)
		}
		if err != nil {
			return false
		}
	}
	if r.Exists() && r.shelf.Delete(ctx, store.Groups, b.Group, r.revision) != nil {
		return false
	}
	r.revision, r.bookmarked = store.Revision{}, cursor
	return true
}

// Found gives a group that has no record one with nothing but its cursor, unless another worker has just done so.
// This Record is then of no more use.
func (r *Record) Found(ctx context.Context) (err error) {
	if r.content, err = read(r.books.Group, &status.Fetched{}); err != nil {
		return err
	}
	r.books.Answers.Cursor = r.bookmarked
	if err := r.write(); err != nil {
		return err
	}
	if r.unsaved, err = r.document(); err == nil {
		err = r.commit(ctx)
	}
	if errors.Is(err, store.ErrLost) {
		return nil
	}
	return err
}
