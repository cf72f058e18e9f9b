package simulation

import (
	"time"

	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/pkg/providers"
)

var errFenced = providers.Errorf(providers.Busy, "the worker's lease has run out")

// act carries out a saved decision.
func (l *loop) act(t *tenure, effects group.Effects) {
	k, g := l.k, l.g
	for _, step := range effects.Calls {
		t.calls++
		k.do(func() { l.call(t, step) })
	}
	for _, ask := range effects.Asks {
		k.do(func() { l.ask(t, ask) })
	}
	if booking := effects.Book; booking != nil {
		id := t.record.ID
		k.after(Latency, func() {
			booked := g.book(id, *booking)
			l.post(t, func(mail *group.Input) { mail.Booked = &booked })
		})
	}
	for _, outgoing := range t.record.Outbox {
		if t.handedOut[outgoing.Key] {
			continue
		}
		t.handedOut[outgoing.Key] = true
		k.pass(beforePublish, func() {
			g.publish(outgoing)
			k.pass(afterPublish, func() {
				l.post(t, func(mail *group.Input) { mail.Stored = append(mail.Stored, outgoing.Key) })
			})
		})
	}
}

// post leaves input for a later turn of a tenure.
func (l *loop) post(t *tenure, fill func(*group.Input)) {
	l.k.after(Latency, func() {
		if !t.ended {
			fill(&t.mail)
			l.poke()
		}
	})
}

func (l *loop) observe(t *tenure, request *group.Observe) {
	cloud, list := l.g.Cloud, &group.List{Began: request.Began}
	var fault Fault
	if fault, list.Err = cloud.nextFault(ListCall); !l.k.live() {
		list.Err = errFenced
	}
	l.k.w.after(Latency, func() {
		if list.Err == nil {
			list.Observation = cloud.list(request.Following)
		} else {
			l.g.note("%v", list.Err)
		}
		if fault.Delay > 0 {
			// A slow list is stale by the time that it is read.
			l.k.after(fault.Delay, func() { l.post(t, func(mail *group.Input) { mail.List = list }) })
			return
		}
		l.post(t, func(mail *group.Input) { mail.List = list })
	})
}

func (l *loop) ask(t *tenure, ask group.Ask) {
	reply, fenced := group.Reply{Ask: ask, Err: errFenced}, !l.k.live()
	l.k.w.after(Latency, func() {
		if !fenced {
			reply = l.g.respond(ask)
		}
		l.post(t, func(mail *group.Input) { mail.Replies = append(mail.Replies, reply) })
	})
}

func (l *loop) call(t *tenure, step group.Step) {
	k, g, w := l.k, l.g, l.k.w
	answer := func(a group.Answer) { l.post(t, func(mail *group.Input) { mail.Answers = append(mail.Answers, a) }) }
	if !k.live() {
		answer(group.Answer{Key: step.Key, Err: errFenced})
		return
	}
	g.sent++
	number, signed := g.sent, w.Now
	k.pass(pastFence, func() {
		fault, err := g.Cloud.nextFault(step.Kind)
		if err != nil {
			w.after(Latency, func() {
				g.note("%s's %s %s fails as %s", k.id, step.Kind, step.Key, fault.Kind)
				failed := group.Answer{Key: step.Key, Err: err}
				if step.Kind == group.GrowStep && fault.Kind != providers.Unknown {
					failed.Grown.Nodes = g.Cloud.madeBy(step, len(g.Cloud.Machines))
				}
				answer(failed)
			})
		}
		if err == nil || fault.TookEffect {
			w.after(Latency+fault.Delay, func() {
				forsaken := err != nil || t.ended || !k.live()
				if got := g.receive(step, g.isLate(number, w.Now.Sub(signed), forsaken)); err == nil {
					answer(got)
				}
			})
		}
		k.pass(afterCall, func() {})
	})
}

// isLate reports whether a call falls in the window that the providers' pages leave open. Its sender no longer waits
// for it, and it shows in lists more than settleTime after it was signed or, unless the cloud is keyless and so gets
// that long, a later call has passed it.
func (g *Group) isLate(number int, took time.Duration, forsaken bool) bool {
	passed := number < g.arrived && g.Cloud.kind != Keyless
	g.arrived = max(g.arrived, number)
	return forsaken && took > Latency && (passed || took+g.Cloud.Lag > g.Settings.SettleTime)
}

// receive is a call reaching the cloud.
func (g *Group) receive(step group.Step, late bool) group.Answer {
	g.note("%s %s arrives: count %d, total %d, nodes %v, late %t", step.Kind, step.Key, step.Count, step.Total, step.IDs, late)
	g.hadLateCall = g.hadLateCall || late
	answer := g.Cloud.carryOut(step, late)
	g.checkSize()
	return answer
}
