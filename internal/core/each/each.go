// Package each has the operations on slices that the core needs and the standard library lacks.
package each

import (
	"cmp"
	"slices"
)

// Count counts the matches.
func Count[T any](items []T, match func(T) bool) int {
	n := 0
	for _, item := range items {
		if match(item) {
			n++
		}
	}
	return n
}

// Filter returns the matches in a slice of their own.
func Filter[T any](items []T, match func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if match(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Find returns the first match, or nil.
func Find[T any](items []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i]
	}
	return nil
}

// Clone copies what the pointers point to.
func Clone[T any](items []*T) []*T {
	copies, values := make([]*T, len(items)), make([]T, len(items))
	for i, item := range items {
		values[i] = *item
		copies[i] = &values[i]
	}
	return copies
}

// FalseFirst compares for a sort.
func FalseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// Ranked has a fixed place among its kind.
type Ranked interface{ Rank() uint64 }

// Search finds a rank in a slice that is sorted by rank.
func Search[T Ranked](sorted []T, rank uint64) (index int, found bool) {
	return slices.BinarySearchFunc(sorted, rank, func(item T, rank uint64) int { return cmp.Compare(item.Rank(), rank) })
}

// Include puts an item into a slice that is sorted by rank, or takes it out.
func Include[T Ranked](sorted []T, item T, member bool) []T {
	switch i, found := Search(sorted, item.Rank()); {
	case member && !found:
		return slices.Insert(sorted, i, item)
	case found && !member:
		return slices.Delete(sorted, i, i+1)
	}
	return sorted
}

// Changes remembers which items have changed, so that only those are saved.
type Changes[T any] struct {
	order []*T
	kept  map[*T]bool
}

// Note records that an item is new or changed, or that it is no longer kept.
func (c *Changes[T]) Note(item *T, kept bool) {
	if c.kept == nil {
		c.kept = map[*T]bool{}
	}
	if _, noted := c.kept[item]; !noted {
		c.order = append(c.order, item)
	}
	c.kept[item] = kept
}

// Items lists what has changed, kept or not. The slice outlasts Drain.
func (c *Changes[T]) Items() []*T { return c.order }

// Drain visits the changes in the order that they began, and forgets them.
func (c *Changes[T]) Drain(visit func(item *T, kept bool)) {
	for _, item := range c.order {
		visit(item, c.kept[item])
	}
	*c = Changes[T]{}
}
