package simulation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"
)

var errDead = errors.New("the worker has died")

// task is one of a worker's goroutines, run as a coroutine: only one runs at a time, and the agenda says which.
type task struct {
	job    func()
	resume func() (struct{}, bool)
	yield  func(struct{}) bool
}

// idleTasks keeps coroutines, whose stacks have grown, for the next job of any world.
var idleTasks = make(chan *task, 256)

func newTask() *task {
	select {
	case t := <-idleTasks:
		return t
	default:
	}
	t := &task{}
	t.resume, _ = iter.Pull(func(yield func(struct{}) bool) {
		for t.yield = yield; t.job != nil; yield(struct{}{}) {
			t.job()
			t.job = nil
		}
	})
	return t
}

// step runs a task until it waits or ends.
func (w *World) step(t *task) {
	w.current = t
	t.resume()
	if w.current = nil; t.job == nil {
		select {
		case idleTasks <- t:
		default:
			t.resume()
		}
	}
	if failure := w.failure; failure != "" {
		w.failure = ""
		w.fail(failure)
	}
}

// The rest of this file is a worker's loop.Clock.

func (k *worker) Now() time.Time { return k.w.Now }

func (k *worker) Seed() uint64 { return k.w.random.Uint64() }

func (k *worker) Backoff() backoff.BackOff { return backoff.NewConstantBackOff(500 * time.Millisecond) }

func (k *worker) Go(job func()) {
	k.after(0, func() {
		t := newTask()
		t.job = job
		k.w.step(t)
	})
}

func (k *worker) AfterFunc(wait time.Duration, do func()) func() bool {
	id := k.w.schedule(wait, k, do)
	return func() bool { return k.w.cancel(id) }
}

func (k *worker) Sleep(ctx context.Context, wait time.Duration) error {
	return cmp.Or(k.wait(wait), ctx.Err())
}

// wait lets time pass for the running task, and more while the worker is frozen.
func (k *worker) wait(span time.Duration) error {
	if !k.dead {
		t := k.w.current
		k.waiting = append(k.waiting, t)
		k.after(span, func() {
			k.waiting = slices.DeleteFunc(k.waiting, func(other *task) bool { return other == t })
			k.w.step(t)
		})
		t.yield(struct{}{})
	}
	return k.err()
}

func (k *worker) err() error {
	if k.dead {
		return errDead
	}
	return nil
}

// unwind lets the tasks of a dead worker end. All that they try fails, and has no effect.
func (k *worker) unwind() {
	k.loops.Close()
	for len(k.waiting) > 0 {
		t := k.waiting[0]
		k.waiting = k.waiting[1:]
		k.w.step(t)
	}
}

func (k *worker) Secret(into []byte) {
	k.w.secrets++
	copy(into, fmt.Sprint("seed ", k.w.secrets))
}
