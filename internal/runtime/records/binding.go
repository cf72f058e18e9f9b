package records

import (
	"cmp"
	"encoding/json"
	"sync"

	"github.com/scaler/scaler/internal/base/jsonout"
	"github.com/scaler/scaler/internal/core/each"
)

// binding keeps things of one type in a table, a row for each.
type binding[T any] struct {
	table *table
	rows  map[*T]*row
}

// encoder appends the row of a thing.
type encoder[T any] func(jsonout.Buffer, *T) ([]byte, error)

// load decodes a table's rows. Item gives the thing that one stands for, or nil if it is of another type.
func load[R, T any](t *table, rows []*row, item func(*R) *T) (b binding[T], items []*T, err error) {
	b = binding[T]{t, map[*T]*row{}}
	for _, r := range rows {
		var decoded R
		if err := json.Unmarshal(r.data, &decoded); err != nil {
			return b, nil, err
		}
		if found := item(&decoded); found != nil {
			items, b.rows[found] = append(items, found), r
		}
	}
	return b, items, nil
}

// follow writes the things that are known to have changed.
func (b binding[T]) follow(changes *each.Changes[T], encode encoder[T]) (err error) {
	changes.Drain(func(item *T, kept bool) {
		if kept {
			err = cmp.Or(err, b.table.encode(b.rowOf(item), func(out []byte) ([]byte, error) { return encode(out, item) }))
		} else if r := b.rows[item]; r != nil {
			b.drop(item, r)
		}
	})
	return err
}

// mirror writes all the things, or only the new ones if they never change, and takes away those that are missing.
func (b binding[T]) mirror(items []*T, change bool, encode encoder[T]) (err error) {
	for _, item := range items {
		r := b.rowOf(item)
		if r.met = true; change || r.data == nil {
			err = cmp.Or(err, b.table.encode(r, func(out []byte) ([]byte, error) { return encode(out, item) }))
		}
	}
	for item, r := range b.rows {
		if !r.met {
			b.drop(item, r)
		}
		r.met = false
	}
	return err
}

func (b binding[T]) rowOf(item *T) *row {
	r := b.rows[item]
	if r == nil {
		r = b.table.add()
		b.rows[item] = r
	}
	return r
}

func (b binding[T]) drop(item *T, r *row) {
	b.table.set(r, nil)
	delete(b.rows, item)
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
