package records

import (
	"cmp"
	"encoding/json"
	"slices"
	"sync"

	"github.com/scaler/scaler/internal/base/jsonout"
	"github.com/scaler/scaler/internal/core/each"
)

// encoder appends the row of a thing.
type encoder[T any] func(jsonout.Buffer, *T) ([]byte, error)

// queue keeps a list of things in a table, a row for each. Things leave it anywhere, and mostly join it at the end.
type queue[T any] struct {
	table *table
	items []*T
	rows  []*row
}

// load decodes a table's rows. Item gives the thing that one stands for, or nil if it is of another type.
func load[R, T any](t *table, rows []*row, item func(*R) *T) (q queue[T], items []*T, err error) {
	q.table = t
	for _, r := range rows {
		var decoded R
		if err := json.Unmarshal(r.data, &decoded); err != nil {
			return q, nil, err
		}
		if found := item(&decoded); found != nil {
			items, q.items, q.rows = append(items, found), append(q.items, found), append(q.rows, r)
		}
	}
	return q, items, nil
}

// mirror writes all the things, or only the new ones if they never change, and takes away those that are missing.
func (q *queue[T]) mirror(items []*T, change bool, encode encoder[T]) (err error) {
	rows := make([]*row, 0, len(items))
	for i, r := range q.rows {
		if len(rows) < len(items) && items[len(rows)] == q.items[i] {
			rows = append(rows, r)
		} else {
			q.table.set(r, nil)
		}
	}
	for i, item := range items {
		if i == len(rows) {
			rows = append(rows, q.table.add())
		} else if !change {
			continue
		}
		err = cmp.Or(err, q.table.encode(rows[i], func(out []byte) ([]byte, error) { return encode(out, item) }))
	}
	q.items, q.rows = slices.Clone(items), rows
	return err
}

// binding keeps things that are too many to look through at each save.
type binding[T any] struct {
	table *table
	rows  map[*T]*row
}

func bind[T any](q queue[T], items []*T, err error) (binding[T], []*T, error) {
	b := binding[T]{q.table, make(map[*T]*row, len(items))}
	for i, item := range items {
		b.rows[item] = q.rows[i]
	}
	return b, items, err
}

// follow writes the things that are known to have changed.
func (b binding[T]) follow(changes *each.Changes[T], encode encoder[T]) (err error) {
	changes.Drain(func(item *T, kept bool) {
		r := b.rows[item]
		if r == nil && kept {
			r = b.table.add()
			b.rows[item] = r
		}
		if kept {
			err = cmp.Or(err, b.table.encode(r, func(out []byte) ([]byte, error) { return encode(out, item) }))
		} else if r != nil {
			b.table.set(r, nil)
			delete(b.rows, item)
		}
	})
	return err
}

var scratch = sync.Pool{New: func() any { return new([]byte) }}

func (t *table) encode(r *row, write func([]byte) ([]byte, error)) (err error) {
	data := scratch.Get().(*[]byte)
	defer scratch.Put(data)
	if *data, err = write((*data)[:0]); err == nil {
		t.set(r, *data)
	}
	return err
}
