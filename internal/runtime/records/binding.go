package records

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/scaler/scaler/internal/base/jsonout"
	"github.com/scaler/scaler/internal/core/each"
)

// binding keeps things of one type in a table, a row for each.
type binding[T any] struct {
	table   *table
	numbers map[*T]uint64
}

// encoder appends the row of a thing.
type encoder[T any] func(jsonout.Buffer, *T) ([]byte, error)

// load decodes a table's rows in order. Item gives the thing that a row stands for, or nil if it is of another type.
func load[R, T any](t *table, item func(*R) *T) (b binding[T], items []*T, err error) {
	b = binding[T]{t, map[*T]uint64{}}
	for _, number := range slices.Sorted(maps.Keys(t.rows)) {
		var row R
		if err := json.Unmarshal(t.rows[number], &row); err != nil {
			return b, nil, err
		}
		if found := item(&row); found != nil {
			items, b.numbers[found] = append(items, found), number
		}
	}
	return b, items, nil
}

// follow writes the things that are known to have changed.
func (b binding[T]) follow(changes *each.Changes[T], encode encoder[T]) (err error) {
	changes.Drain(func(item *T, kept bool) {
		if kept {
			err = cmp.Or(err, b.put(item, encode))
		} else {
			b.drop(item)
		}
	})
	return err
}

// mirror writes all the things, or only the new ones if they never change, and takes away those that are missing.
func (b binding[T]) mirror(items []*T, change bool, encode encoder[T]) (err error) {
	for _, item := range items {
		if change || b.numbers[item] == 0 {
			err = cmp.Or(err, b.put(item, encode))
		}
	}
	if len(b.numbers) > len(items) {
		present := make(map[*T]bool, len(items))
		for _, item := range items {
			present[item] = true
		}
		for item := range b.numbers {
			if !present[item] {
				b.drop(item)
			}
		}
	}
	return err
}

var scratch = sync.Pool{New: func() any { return new([]byte) }}

func (b binding[T]) put(item *T, encode encoder[T]) (err error) {
	row := scratch.Get().(*[]byte)
	defer scratch.Put(row)
	if *row, err = encode((*row)[:0], item); err != nil {
		return err
	}
	number := b.numbers[item]
	if number == 0 {
		number = b.table.last + 1
		b.numbers[item] = number
	}
	b.table.set(number, *row)
	return nil
}

func (b binding[T]) drop(item *T) {
	b.table.set(b.numbers[item], nil)
	delete(b.numbers, item)
}
