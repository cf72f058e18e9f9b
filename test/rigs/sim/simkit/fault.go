package simkit

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Mishap is what a fault does to a request.
type Mishap string

// The mishaps. A wait also ends when the server closes.
const (
	Fail       Mishap = "fail"        // a 5xx, and no effect
	FailAfter  Mishap = "fail after"  // the effect, then a 5xx
	Throttle   Mishap = "throttle"    // refused for its rate, and no effect
	LoseReply  Mishap = "lose reply"  // the effect, then the connection breaks
	Garbage    Mishap = "garbage"     // the effect, then its status with a body that does not parse
	Hang       Mishap = "hang"        // no effect and no reply, until the client gives up or it is released
	HoldBefore Mishap = "hold before" // waits to be released, then has its effect even if the client has gone
	HoldAfter  Mishap = "hold after"  // the effect, then no reply until the client gives up or it is released
	Late       Mishap = "late"        // the connection breaks at once, and the effect comes when it is released
)

// Always is the Count of a fault that lasts until it is released.
const Always = -1

// Fault disturbs the requests that it matches. Where several would strike one request, the oldest does.
type Fault struct {
	Do Mishap
	// On is the kinds of operation to match; zero means Any. Name, if set, must match as well.
	On   Kind
	Name string
	// Mentions, if set, must be in the request's body, as a group's name is in the tags of a create.
	Mentions string
	// Skip lets so many matching requests pass first.
	Skip int
	// Every strikes only each nth of the rest, starting with the first; zero means each.
	Every int
	// Count is how many requests to strike, or Always; zero means one.
	Count int
	// Status is that of Fail and FailAfter; zero means 500.
	Status int
	// RetryAfter is the hint of Throttle.
	RetryAfter time.Duration
}

// Injection is a fault in force.
type Injection struct {
	fault   Fault
	matched int // guarded by the server's lock
	hits    atomic.Int64

	reached, released chan struct{}
	reach, release    func()
}

// Inject puts a fault in force.
func (s *Server) Inject(fault Fault) *Injection {
	in := &Injection{fault: fault, reached: make(chan struct{}), released: make(chan struct{})}
	in.reach = sync.OnceFunc(func() { close(in.reached) })
	in.release = sync.OnceFunc(func() { close(in.released) })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = append(slices.DeleteFunc(s.faults, (*Injection).spent), in)
	return in
}

// Reached is closed once the fault has struck, which is after the effect for the mishaps that begin with it.
func (in *Injection) Reached() <-chan struct{} { return in.reached }

// Hits returns how many requests the fault has struck.
func (in *Injection) Hits() int { return int(in.hits.Load()) }

// Release ends the fault, and lets the requests that it holds go on.
func (in *Injection) Release() { in.release() }

func (in *Injection) spent() bool {
	select {
	case <-in.released:
		return true
	default:
		return in.fault.Count != Always && in.Hits() >= max(1, in.fault.Count)
	}
}

// due counts the operation if it matches, and tells whether its turn has come.
func (in *Injection) due(op Operation, body []byte) bool {
	f := in.fault
	if in.spent() || f.On != 0 && f.On&op.Kind == 0 || f.Name != "" && f.Name != op.Name || !bytes.Contains(body, []byte(f.Mentions)) {
		return false
	}
	place := in.matched - f.Skip
	in.matched++
	return place >= 0 && place%max(1, f.Every) == 0
}
