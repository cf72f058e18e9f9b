package records

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/scaler/scaler/internal/core/each"
)

// binding keeps things of type T in a table, each as a row of type R.
type binding[T, R any] struct {
	table   *table
	numbers map[*T]uint64
	// last is kept only by mirror.
	last map[*T]*R
}

func bind[T, R any](t *table) binding[T, R] {
	return binding[T, R]{table: t, numbers: map[*T]uint64{}, last: map[*T]*R{}}
}

// load decodes the table's rows in order. Item gives the thing that a row stands for, or nil if it is of another type.
func (b binding[T, R]) load(item func(*R) *T) (items []*T, err error) {
	for _, number := range slices.Sorted(maps.Keys(b.table.rows)) {
		var row R
		if err := json.Unmarshal(b.table.rows[number], &row); err != nil {
			return nil, err
		}
		if found := item(&row); found != nil {
			items, b.numbers[found] = append(items, found), number
		}
	}
	return items, nil
}

// follow writes the things that are known to have changed.
func (b binding[T, R]) follow(changes *each.Changes[T], row func(*T) R) (err error) {
	changes.Drain(func(item *T, kept bool) {
		if kept {
			err = cmp.Or(err, b.put(item, new(row(item))))
		} else {
			b.drop(item)
		}
	})
	return err
}

// mirror writes those of all the things whose rows differ from last time, and takes away those that are missing.
func (b binding[T, R]) mirror(items []*T, row func(*T) R) (err error) {
	for _, item := range items {
		if now := new(row(item)); b.last[item] == nil || !reflect.DeepEqual(now, b.last[item]) {
			b.last[item], err = now, cmp.Or(err, b.put(item, now))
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

func (b binding[T, R]) put(item *T, row *R) error {
	data, err := json.Marshal(row)
	if b.numbers[item] == 0 {
		b.numbers[item] = b.table.last + 1
	}
	b.table.set(b.numbers[item], data)
	return err
}

func (b binding[T, R]) drop(item *T) {
	b.table.set(b.numbers[item], nil)
	delete(b.numbers, item)
	delete(b.last, item)
}
