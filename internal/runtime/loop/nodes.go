package loop

import (
	"context"
	"time"

	"github.com/scaler/scaler/internal/broker/nodecall"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/runtime/rollcall"
)

// noCheckIn is the register of every group whose nodes do not check in. It knows no token.
var noCheckIn = &rollcall.Register{}

// NodeCall answers a call of one of a group's nodes, if the group is this worker's and has been loaded.
func (s *Loops) NodeCall(group string, call nodecall.Call, reply func(nodecall.Answer)) {
	s.mu.Lock()
	l := s.loops[group]
	s.mu.Unlock()
	if l == nil {
		return
	}
	register := l.register.Load()
	if register == nil {
		return
	}
	held, news := register.Hear(call, l.now(), reply)
	if wait := nodecall.MaxWait; held != nil {
		if call.Kind == nodecall.AwaitClaim {
			wait = min(wait, call.Wait)
		}
		s.Clock.AfterFunc(wait, func() { register.GiveUp(held) })
	}
	if news {
		l.Poke()
	}
}

// followNodes lets the nodes' calls be answered from what has just been saved.
func (l *Loop) followNodes(t *tenure, changed []*fleet.Node) {
	switch register := l.register.Load(); {
	case t.Settings == nil || t.Settings.CheckIn.URL == "":
		l.register.Store(noCheckIn)
	case register != nil && register != noCheckIn:
		register.Follow(t.Books, changed)
	default:
		register = rollcall.New(t.Books, l.now())
		l.register.Store(register)
		l.sweepLater(t.ctx, register)
	}
}

// sweepLater looks for silent nodes, again and again for as long as a register is in use.
func (l *Loop) sweepLater(ctx context.Context, register *rollcall.Register) {
	l.s.Clock.AfterFunc(max(register.Pace(), time.Millisecond), func() {
		if ctx.Err() != nil || l.register.Load() != register {
			return
		}
		l.s.Clock.Go(func() {
			if register.Sweep(l.now, func() error { return l.s.Broker.Probe(ctx, l.Group) }) {
				l.Poke()
			}
			l.sweepLater(ctx, register)
		})
	})
}
