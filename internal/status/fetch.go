package status

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/broker/store"
)

var (
	// ErrNewer means that a later release wrote the document, in a way that this one cannot read.
	ErrNewer = errors.New("the record is in a newer format")
	// ErrDamaged means that what is stored is nothing that any release wrote.
	ErrDamaged = errors.New("it is damaged")

	errMissingPage = fmt.Errorf("%w: a page is missing", ErrDamaged)
)

// Loader reads the last message of a subject from the stream's leader.
type Loader interface {
	Load(ctx context.Context, kind store.Kind, name string) (store.Record, error)
}

// Fetched is a document and some of its pages, as they stood at one moment.
type Fetched struct {
	Document
	Revision store.Revision
	Written  time.Time
	// Pages is keyed by id.
	Pages map[string]Rows
}

// Fetch reads a group's document, and the pages of some of its tables but for those that an earlier fetch has. It
// returns nil if there is no document. A record of format 1 is read as the document that it would be today,
// with only those tables.
func Fetch(ctx context.Context, from Loader, group string, earlier *Fetched, tables ...TableName) (*Fetched, error) {
	var missedAt uint64
	for {
		head, err := from.Load(ctx, store.Groups, group)
		if err != nil || head.Data == nil {
			return nil, err
		}
		f := &Fetched{Revision: head.Revision, Written: head.Time, Pages: map[string]Rows{}}
		if f.Document, err = decode(head.Data, tables); err == nil {
			err = f.fetchPages(ctx, from, group, earlier, tables)
		}
		switch {
		case err == nil:
			return f, nil
		case !errors.Is(err, errMissingPage) || head.Revision.Sequence == missedAt:
			return nil, fmt.Errorf("group %s: %w", group, err)
		}
		// Pages go once a newer document stands.
		missedAt, earlier = head.Revision.Sequence, f
	}
}

func decode(data []byte, tables []TableName) (document Document, err error) {
	// A document of another version need not fit these types, but its numbers are still read.
	switch err := json.Unmarshal(data, &document); {
	case document.Format == 1:
		return upgradeFormat1(data, time.Now(), tables)
	case document.Format > 1 && document.Version == 0:
		return document, fmt.Errorf("%w: it is format %d, with no status that this release reads", ErrNewer, document.Format)
	case document.Version > Version:
		return document, fmt.Errorf("%w: its status is version %d and this release reads up to %d", ErrNewer, document.Version, Version)
	case err != nil || document.Version == 0:
		return document, fmt.Errorf("%w: %w", ErrDamaged, cmp.Or(err, errors.New("it has no version")))
	}
	return document, nil
}

func (f *Fetched) fetchPages(ctx context.Context, from Loader, group string, earlier *Fetched, tables []TableName) error {
	for _, table := range tables {
		for _, page := range f.Tables[table].Pages {
			if earlier != nil && earlier.Pages[page.ID] != nil {
				f.Pages[page.ID] = earlier.Pages[page.ID]
				continue
			}
			var data []byte
			for n := range page.Parts {
				part, err := from.Load(ctx, store.Pages, page.Subject(group, table, n))
				if part.Data == nil {
					return cmp.Or(err, errMissingPage)
				}
				data = append(data, part.Data...)
			}
			var rows Rows
			if err := json.Unmarshal(data, &rows); err != nil {
				return fmt.Errorf("%w: %w", ErrDamaged, err)
			}
			f.Pages[page.ID] = rows
		}
	}
	return nil
}

// Rows is all the rows of a table that was fetched.
func (f *Fetched) Rows(table TableName) Rows {
	rows := Rows{}
	for _, page := range f.Tables[table].Pages {
		maps.Copy(rows, f.Pages[page.ID])
	}
	maps.Copy(rows, f.Tables[table].Rows)
	maps.DeleteFunc(rows, func(_ uint64, row json.RawMessage) bool { return string(row) == "null" })
	return rows
}

// Decode reads rows, in their order.
func Decode[T any](rows Rows) ([]T, error) {
	decoded := make([]T, len(rows))
	for i, number := range slices.Sorted(maps.Keys(rows)) {
		if err := json.Unmarshal(rows[number], &decoded[i]); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
		}
	}
	return decoded, nil
}
