package budget

import (
	"slices"
	"time"
)

// waiter is one request that waits for a slot.
type waiter struct {
	group  string
	answer chan grant
}

// grant lets a request go until closes, or at any time if that is zero.
type grant struct {
	closes time.Time
	err    error
}

// queue gives groups their turns in a ring, so that one with many requests holds another up by one.
type queue struct {
	ring    []string
	waiters map[string][]*waiter
}

func (q *queue) groups() int { return len(q.ring) }

func (q *queue) push(w *waiter) {
	if q.waiters == nil {
		q.waiters = map[string][]*waiter{}
	}
	if len(q.waiters[w.group]) == 0 {
		q.ring = append(q.ring, w.group)
	}
	q.waiters[w.group] = append(q.waiters[w.group], w)
}

// serve answers the request whose turn it is.
func (q *queue) serve(g grant) {
	group := q.ring[0]
	q.ring = q.ring[1:]
	q.waiters[group][0].answer <- g
	if q.waiters[group] = q.waiters[group][1:]; len(q.waiters[group]) > 0 {
		q.ring = append(q.ring, group)
	} else {
		delete(q.waiters, group)
	}
}

func (q *queue) serveAll(g grant) {
	for q.groups() > 0 {
		q.serve(g)
	}
}

func (q *queue) remove(w *waiter) {
	q.waiters[w.group] = slices.DeleteFunc(q.waiters[w.group], func(other *waiter) bool { return other == w })
	if len(q.waiters[w.group]) == 0 {
		delete(q.waiters, w.group)
		q.ring = slices.DeleteFunc(q.ring, func(group string) bool { return group == w.group })
	}
}
