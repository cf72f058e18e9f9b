// Package records stores a group's books as its status document, and sends with each save only what has changed.
// The document is the one commit point: its pages are written before it, and deleted after one that does without them.
package records

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/status"
)

// Format is the version of the private members that this release writes.
const Format = 2

// Store is the part of the state stream that records need.
type Store interface {
	status.Loader
	Swap(ctx context.Context, kind store.Kind, name string, expected store.Revision, data []byte, ttl time.Duration) (store.Revision, error)
	Put(ctx context.Context, kind store.Kind, name string, data []byte, ttl time.Duration) (store.Revision, error)
	Delete(ctx context.Context, kind store.Kind, name string, revision store.Revision) error
	Discard(kind store.Kind, names string, before uint64)
	PartSize() int
}

// Shelf is where a worker's records are.
type Shelf struct {
	Store
	// StrayTTL is how long the record or bookmark of a group that was never served is kept: as long as its requests.
	StrayTTL time.Duration
	// NewID names a page. No two calls anywhere give the same.
	NewID func() string
}

// Record is one group's books and the revision that they were loaded from, or last saved as.
type Record struct {
	*content
	shelf    Shelf
	revision store.Revision
	// outdated is set while what is stored has an earlier format.
	outdated bool
	// bookmarked is the cursor as it was loaded, or last put in a bookmark.
	bookmarked answers.Cursor
	// unsaved is the document of a save that has failed, and rewrites are its pages.
	unsaved  []byte
	rewrites []*rewrite
	broken   error
}

// Open loads a group's record. A group that has none gets empty books.
func (s Shelf) Open(ctx context.Context, group string) (*Record, error) {
	fetched, err := status.Fetch(ctx, s, group, nil, tableNames...)
	if err != nil {
		return nil, err
	}
	if fetched = cmp.Or(fetched, &status.Fetched{}); fetched.Format > Format {
		return nil, fmt.Errorf("%w: it is format %d and this release reads up to %d", status.ErrNewer, fetched.Format, Format)
	}
	r := &Record{shelf: s, revision: fetched.Revision, outdated: fetched.Format < Format}
	if r.content, err = read(group, fetched); err != nil {
		return nil, fmt.Errorf("group %s: %w: %w", group, status.ErrDamaged, err)
	}
	if r.books.Settings == nil {
		err = r.readBookmark(ctx)
	}
	if err == nil && r.Exists() && r.outdated {
		// Putting it in today's words is no change, and so no reason for a worker that does not serve it to save it.
		err = r.write()
		for _, t := range r.tables {
			t.changed = false
		}
	}
	r.bookmarked = r.books.Answers.Cursor
	return r, err
}

// Books are the record's own. Decisions change them in place.
func (r *Record) Books() *books.Books { return r.books }

// Exists reports whether anything is stored.
func (r *Record) Exists() bool { return r.revision.Sequence != 0 }

// Save writes the books by compare-and-swap, if they have changed or if forced to, and reports whether it did. After
// store.ErrLost the record is of no more use. After any other error it must be saved again before the books change.
func (r *Record) Save(ctx context.Context, force bool) (wrote bool, err error) {
	if r.unsaved == nil {
		if r.forgo(ctx) {
			return false, nil
		}
		// A row that has failed is no longer known to have changed, so no later try may succeed without it.
		if r.broken = cmp.Or(r.broken, r.write()); r.broken != nil {
			return false, fmt.Errorf("encode the record: %w", r.broken)
		}
		if !force && (!r.outdated || !r.books.Setup.Served) && !slices.ContainsFunc(r.tables, func(t *table) bool { return t.changed }) {
			return false, nil
		}
		if r.unsaved, err = r.document(); err != nil {
			return false, fmt.Errorf("encode the record: %w", err)
		}
	}
	if err := r.commit(ctx); err != nil {
		return false, err
	}
	// That may have dropped a stray's last pages.
	r.forgo(ctx)
	return true, nil
}

// document settles the tables, and encodes what names them.
func (r *Record) document() ([]byte, error) {
	summary, err := json.Marshal(struct {
		Format  int `json:"format"`
		Version int `json:"version"`
		status.Summary
	}{Format, status.Version, summarize(r.books)})
	if err != nil {
		return nil, err
	}
	buffer := scratch.Get().(*[]byte)
	defer scratch.Put(buffer)
	out := append(append((*buffer)[:0], summary[:len(summary)-1]...), `,"tables":{`...)
	for _, t := range r.tables {
		if change := t.settle(r.shelf.PartSize(), r.shelf.NewID); change != nil {
			r.rewrites = append(r.rewrites, change)
		}
		if len(t.recent)+len(t.pages) > 0 {
			out = append(t.appendTo(out), ',')
		}
	}
	*buffer = append(out[:len(out)-1], "}}"...)
	return bytes.Clone(*buffer), nil
}

func (r *Record) commit(ctx context.Context) error {
	group, first := r.books.Group, uint64(0)
	for _, change := range r.rewrites {
		for n := range change.page.Parts {
			body := *change.body
			part := body[n*len(body)/change.page.Parts : (n+1)*len(body)/change.page.Parts]
			written, err := r.shelf.Put(ctx, store.Pages, change.page.Subject(group, change.table.name, n), part, 0)
			if err != nil {
				return err
			}
			first = cmp.Or(first, written.Sequence)
		}
	}
	var ttl time.Duration
	if r.books.Settings == nil {
		ttl = r.shelf.StrayTTL
	}
	revision, err := r.shelf.Swap(ctx, store.Groups, group, r.revision, r.unsaved, ttl)
	if err != nil {
		return err
	}
	for _, change := range r.rewrites {
		if change.body != nil {
			scratch.Put(change.body)
		}
		pages := group + "." + string(change.table.name) + "."
		if change.whole && len(change.old) > 0 && r.books.Settings != nil {
			// That takes in any that a crash left: whoever wrote them can no longer win a swap. A stray's record is
			// deleted, though, and then a first swap can still win.
			r.shelf.Discard(store.Pages, pages+">", cmp.Or(first, revision.Sequence))
			continue
		}
		for _, old := range change.old {
			r.shelf.Discard(store.Pages, pages+old.ID+".*", revision.Sequence)
		}
	}
	r.revision, r.outdated, r.unsaved, r.rewrites = revision, false, nil, nil
	return nil
}
