package fakecloud

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Op is a kind of provider call.
type Op string

// The kinds of call.
const (
	Observe  Op = "observe"
	Grow     Op = "grow"
	Remove   Op = "remove"
	Withdraw Op = "withdraw"
	Template Op = "template"
)

// Writes lists the calls that change a cloud.
func Writes() []Op { return []Op{Grow, Remove, Withdraw} }

// Call is a provider call that passed its account's gate, with the arguments that its kind has.
type Call struct {
	Op           Op
	At           time.Time
	Group, Key   string
	Count, Total int
	Spec         Spec
	IDs          []string
}

func (c Call) matches(group string, ops []Op) bool {
	return (group == "" || group == c.Group) && (len(ops) == 0 || slices.Contains(ops, c.Op))
}

// Calls returns a group's calls of these kinds, in order of arrival. No group, or no kind, means all.
func (c *Cloud) Calls(group string, ops ...Op) (calls []Call) {
	defer c.lock()()
	for _, call := range c.calls {
		if call.matches(group, ops) {
			calls = append(calls, call)
		}
	}
	return calls
}

// StopLogging keeps the call log from growing, for benchmarks.
func (c *Cloud) StopLogging() { c.change(func() { c.unlogged = true }) }

// ErrLostReply is of kind Unknown. As a Fault's Err, with After, it is a call that took effect and lost its reply.
var ErrLostReply = errors.New("connection reset")

// Fault says which calls go wrong, and how.
type Fault struct {
	// Group and Ops choose the calls. Empty means all.
	Group string
	Ops   []Op
	// Every strikes only each nth of those, and Times ends the fault after so many strikes. Zero means each, for ever.
	Every, Times int

	// After lets the call take effect before it is held or fails.
	After bool
	// Hold keeps the call waiting until [Script.Lift], or until its context ends.
	Hold bool
	// IgnoreContext has a held call outlast its context and then carry on, as a frozen worker's does.
	IgnoreContext bool
	// Err is what the call returns instead of its answer.
	Err error
}

// Script is a Fault in force. A call meets only the oldest one that strikes it.
type Script struct {
	fault           Fault
	matched, struck int // guarded by the cloud's mutex

	waiting, returned atomic.Int64
	lifted            chan struct{}
	lift              sync.Once
}

// Inject puts a fault in force.
func (c *Cloud) Inject(fault Fault) *Script {
	s := &Script{fault: fault, lifted: make(chan struct{})}
	c.change(func() { c.faults = append(c.faults, s) })
	return s
}

// Lift ends the fault and lets its held calls carry on. Lifting twice does nothing.
func (s *Script) Lift() { s.lift.Do(func() { close(s.lifted) }) }

// Held counts the calls that the fault holds now.
func (s *Script) Held() int { return int(s.waiting.Load()) }

// Returned counts the calls that the fault struck and that have ended.
func (s *Script) Returned() int { return int(s.returned.Load()) }

func (s *Script) strikes(call Call) bool {
	select {
	case <-s.lifted:
		return false
	default:
	}
	if !call.matches(s.fault.Group, s.fault.Ops) || s.fault.Times > 0 && s.struck == s.fault.Times {
		return false
	}
	if s.matched++; s.matched%max(s.fault.Every, 1) != 0 {
		return false
	}
	s.struck++
	return true
}

func (s *Script) play(ctx context.Context) error {
	if !s.fault.Hold {
		return s.fault.Err
	}
	if s.fault.IgnoreContext {
		ctx = context.WithoutCancel(ctx)
	}
	s.waiting.Add(1)
	defer s.waiting.Add(-1)
	select {
	case <-s.lifted:
		return s.fault.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// arrive logs a call, and returns the script that strikes it, if any does.
func (c *Cloud) arrive(call Call) *Script {
	defer c.lock()()
	if !c.unlogged {
		call.At = time.Now()
		c.calls = append(c.calls, call)
	}
	for _, s := range c.faults {
		if s.strikes(call) {
			return s
		}
	}
	return nil
}

// serve takes one call through the gate, the log and the faults. effect runs under the cloud's mutex.
func serve[T any](ctx context.Context, p provider, call Call, effect func(*pool) (T, error)) (T, error) {
	var nothing T
	if err := p.account.Admit(ctx); err != nil {
		return nothing, err
	}
	apply := func() (T, error) {
		defer p.cloud.lock()()
		return effect(p.cloud.pool(call.Group))
	}
	script := p.cloud.arrive(call)
	if script == nil {
		return apply()
	}
	defer script.returned.Add(1)
	if script.fault.After {
		answer, err := apply()
		apply = func() (T, error) { return answer, err }
	}
	if err := script.play(ctx); err != nil {
		return nothing, err
	}
	return apply()
}
