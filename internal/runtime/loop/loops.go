package loop

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scaler/scaler/internal/broker/membership"
	"github.com/scaler/scaler/internal/broker/store"
)

// moveGrace is how long a group that another worker should have waits for its calls to be answered.
const moveGrace = 2 * time.Second

// Loops is the loops of one worker, under one lease and on one generation of the requests stream.
type Loops struct {
	Parts
	Started  time.Time
	ctx      context.Context
	roster   atomic.Pointer[membership.Roster]
	buffered atomic.Int64
	// tasks has the goroutines that write to NATS. None that calls a provider is waited for, so one that ignores its
	// context holds nothing up.
	tasks sync.WaitGroup

	mu    sync.Mutex
	loops map[string]*Loop
	// fed is the last request that the feed has brought.
	fed      uint64
	stopping bool
}

// New runs nothing until it has a roster. The feed will bring every request after a sequence.
func New(ctx context.Context, parts Parts, fed uint64) *Loops {
	s := &Loops{Parts: parts, ctx: ctx, Started: parts.Clock.Now(), loops: map[string]*Loop{}, fed: fed}
	s.roster.Store(&membership.Roster{})
	return s
}

// Name is a group as it stands in our subjects, and as it is spelled in its requests'.
type Name struct{ Group, Spelled string }

// Route hands a request from the feed to its group, if that is this worker's.
func (s *Loops) Route(name Name, request store.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l, _ := s.loopFor(name); l != nil {
		l.deliver(request)
	}
	s.fed = request.Sequence
}

// Start returns a new loop for a group, which takes a turn, or nil if the group has one or is not this worker's.
func (s *Loops) Start(name Name) *Loop {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.startLocked(name)
}

func (s *Loops) startLocked(name Name) *Loop {
	l, made := s.loopFor(name)
	if !made {
		return nil
	}
	l.Poke()
	return l
}

// loopFor returns a group's loop, and makes it if the group should have one here. The caller holds s.mu.
func (s *Loops) loopFor(name Name) (l *Loop, made bool) {
	if l := s.loops[name.Group]; l != nil || s.stopping || !s.assigned(name.Group) {
		return l, false
	}
	l = &Loop{s: s, Name: name, begun: make(chan struct{}), inbox: inbox{after: s.fed}}
	l.ctx, l.cancel = context.WithCancel(s.ctx)
	s.loops[name.Group] = l
	return l, true
}

func (s *Loops) assigned(group string) bool { return s.Roster().Assignee(group) == s.ID }

// Buffered is the size of the requests in all inboxes.
func (s *Loops) Buffered() int64 { return s.buffered.Load() }

// All lists the loops by name.
func (s *Loops) All() []*Loop {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.loops), func(a, b *Loop) int { return cmp.Compare(a.Group, b.Group) })
}

// Roster is the live workers, as far as this one knows.
func (s *Loops) Roster() membership.Roster { return *s.roster.Load() }

// SetRoster takes in who the live workers are.
func (s *Loops) SetRoster(roster membership.Roster) {
	s.roster.Store(&roster)
	s.Reconsider()
}

// Reconsider lets go of the groups that are now another worker's, and wakes those for which the roster or the
// configuration has changed. It reports false before the first roster.
func (s *Loops) Reconsider() bool {
	if len(s.Roster()) == 0 {
		return false
	}
	for _, l := range s.All() {
		if !s.assigned(l.Group) {
			l.release(moveGrace)
		} else if l.stale() {
			l.Poke()
		}
	}
	return true
}

// HandOver starts no more loops, and has each save the answers that come to its calls within a grace, so that its next
// owner need not ask again. It returns those that are doing so.
func (s *Loops) HandOver(grace time.Duration) []*Loop {
	loops := s.stop()
	for _, l := range loops {
		l.release(grace)
	}
	return loops
}

// Close ends every loop.
func (s *Loops) Close() {
	for _, l := range s.stop() {
		l.close()
	}
}

// Wait returns once nothing more of a closed Loops will reach NATS.
func (s *Loops) Wait() { s.tasks.Wait() }

func (s *Loops) stop() []*Loop {
	s.mu.Lock()
	s.stopping = true
	s.mu.Unlock()
	return s.All()
}

func (s *Loops) goWrite(task func()) {
	s.tasks.Add(1)
	s.Clock.Go(func() {
		defer s.tasks.Done()
		task()
	})
}

// remove ends a loop. If idle is set it does so only if nothing has come for the loop, and reports whether it did.
func (s *Loops) remove(l *Loop, idle bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if idle && l.wanted() {
		return false
	}
	l.close()
	if delete(s.loops, l.Group); !idle {
		// The roster may have changed back while the loop was letting go.
		s.startLocked(l.Name)
	}
	return true
}
