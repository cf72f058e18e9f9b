package rollcall

import (
	"slices"
	"time"

	"github.com/scaler/scaler/internal/base/nodetoken"
	"github.com/scaler/scaler/internal/broker/nodecall"
	"github.com/scaler/scaler/internal/core/fleet"
)

// maxWaiting is how many of one node's calls are held at once.
const maxWaiting = 4

// Waiting is a call that is held until a save settles it, or until GiveUp.
type Waiting struct {
	entry    *entry
	kind     nodecall.Kind
	interval time.Duration
	reply    func(nodecall.Answer)
}

// Hear answers a call, or returns it if it has to wait. It reports whether the core has something to learn.
func (r *Register) Hear(call nodecall.Call, now time.Time, reply func(nodecall.Answer)) (held *Waiting, news bool) {
	answer, digest := nodecall.Answer{Verdict: nodecall.Unknown}, nodetoken.Digest(call.Proof)
	defer func() {
		if held == nil {
			reply(answer)
		}
	}()
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.byDigest[digest]
	if e != nil && e.shown != "" && e.shown != digest {
		return nil, false
	}
	if e == nil {
		if r.issued[digest] {
			answer.Verdict = nodecall.Later
		}
		return nil, false
	}
	if news = e.state != fleet.Heard || (call.Kind == nodecall.Done && !e.saysDone); news {
		r.note(e)
	}
	e.state, e.heard, e.shown, e.saysDone = fleet.Heard, now, digest, e.saysDone || call.Kind == nodecall.Done
	w := &Waiting{entry: e, kind: call.Kind, interval: r.settings.Interval(), reply: reply}
	switch {
	case w.settled() || (call.Kind == nodecall.AwaitClaim && call.Wait <= 0):
		answer = w.answer()
	case len(e.waiting) >= maxWaiting:
		answer.Verdict = nodecall.Later
	default:
		e.waiting, held = append(e.waiting, w), w
	}
	return held, news
}

// GiveUp answers a call with how things stand, unless it has been answered.
func (r *Register) GiveUp(w *Waiting) {
	r.mu.Lock()
	e, answer := w.entry, w.answer()
	held := slices.Contains(e.waiting, w)
	e.waiting = slices.DeleteFunc(e.waiting, func(other *Waiting) bool { return other == w })
	r.mu.Unlock()
	if held {
		w.reply(answer)
	}
}

func (w *Waiting) settled() bool {
	switch w.kind {
	case nodecall.AwaitClaim:
		return w.entry.answer.Claim != "" || w.entry.ended
	case nodecall.Done:
		return w.entry.ended
	}
	return true
}

func (w *Waiting) answer() nodecall.Answer {
	if w.kind == nodecall.Done && !w.settled() {
		return nodecall.Answer{Verdict: nodecall.Later}
	}
	answer := w.entry.answer
	if w.entry.saysDone {
		answer.Claim, answer.Source, answer.Pool = "", "", ""
	}
	answer.Interval = w.interval
	return answer
}

// release takes the calls that are settled, and returns the sending of their answers.
func (e *entry) release() (replies []func()) {
	e.waiting = slices.DeleteFunc(e.waiting, func(w *Waiting) bool {
		if w.settled() {
			answer := w.answer()
			replies = append(replies, func() { w.reply(answer) })
		}
		return w.settled()
	})
	return replies
}
