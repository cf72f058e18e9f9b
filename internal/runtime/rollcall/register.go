// Package rollcall answers the calls of a group's nodes from memory, so that they cost no decision and no save.
// It knows of each node only what has been saved, and tells the core where its own hearing differs from that.
package rollcall

import (
	"sync"
	"time"

	"github.com/scaler/scaler/internal/broker/nodecall"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/settings"
)

// Register is one worker's hearing of one group. A new one starts every node's silence afresh.
type Register struct {
	mu       sync.Mutex
	settings settings.CheckIn
	hushed   time.Time
	byID     map[string]*entry
	byDigest map[string]*entry
	// issued has the digests of the tokens whose nodes have not appeared yet.
	issued map[string]bool
	// news has the entries that may differ from the record.
	news  []*entry
	clear clearing
}

type entry struct {
	// These are as saved.
	answer  nodecall.Answer
	digests []string
	saved   fleet.CheckIn
	ended   bool

	state fleet.CheckIn
	heard time.Time
	// shown is the digest of the token that it has called with. No other is its own from then on.
	shown    string
	saysDone bool
	inNews   bool
	waiting  []*Waiting
}

// New takes in books that have just been saved.
func New(b *books.Books, now time.Time) *Register {
	r := &Register{byID: map[string]*entry{}, byDigest: map[string]*entry{}, clear: clearing{from: now, until: now}}
	r.Follow(b, b.Fleet.All())
	r.clear.late = len(r.byID)
	return r
}

// Follow takes in books that have just been saved, and the nodes that have changed in them.
func (r *Register) Follow(b *books.Books, changed []*fleet.Node) {
	var ready []func()
	defer func() {
		for _, reply := range ready {
			reply()
		}
	}()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.settings, r.hushed, r.issued = b.Settings.CheckIn, b.Hushed, map[string]bool{}
	for _, step := range b.Steps.All {
		for _, digests := range step.Tokens {
			for _, digest := range digests {
				r.issued[digest] = true
			}
		}
	}
	for _, node := range changed {
		if e := r.update(b, node.ID); e != nil {
			ready = append(ready, e.release()...)
		}
	}
}

func (r *Register) update(b *books.Books, id string) *entry {
	e, node := r.byID[id], b.Fleet.Node(id)
	switch {
	case node == nil && e != nil:
		delete(r.byID, id)
		for _, digest := range e.digests {
			delete(r.byDigest, digest)
		}
		e.answer, e.ended, e.saved = nodecall.Answer{Verdict: nodecall.Unknown}, true, e.state
		return e
	case node == nil || len(node.Tokens) == 0:
		return nil
	case e == nil:
		e = &entry{digests: node.Tokens, state: node.CheckIn}
		r.byID[id] = e
		for _, digest := range e.digests {
			r.byDigest[digest] = e
		}
	}
	e.saved, e.ended = node.CheckIn, node.Reason == fleet.Done || node.Phase == fleet.Removing
	e.answer = nodecall.Answer{Verdict: nodecall.Known, Node: node.Node, Draining: node.Leaving()}
	if claim := b.Demand.Claim(node.Holder); node.Phase == fleet.Held && claim != nil && !claim.Scheduled {
		e.answer.Claim, e.answer.Source, e.answer.Pool = claim.Name, claim.Source, claim.Share.Pool
	}
	return e
}

// Report returns what the record does not know yet. It goes on doing so until that is saved.
func (r *Register) Report() fleet.RollCall {
	r.mu.Lock()
	defer r.mu.Unlock()
	call := fleet.RollCall{Late: r.clear.late, From: r.clear.from, NoGateway: r.clear.noGateway}
	if r.clear.swept {
		call.Until = r.clear.until
	}
	news := r.news
	r.news = nil
	for _, e := range news {
		id, done := e.answer.Node.ID, e.saysDone && !e.ended
		switch e.state {
		case e.saved:
		case fleet.Silent:
			call.Silent = append(call.Silent, id)
		default:
			call.Heard = append(call.Heard, fleet.Hearing{ID: id, Digest: e.shown})
		}
		if done {
			call.Done = append(call.Done, id)
		}
		if e.inNews = done || e.state != e.saved; e.inNews {
			r.news = append(r.news, e)
		}
	}
	return call
}

func (r *Register) note(e *entry) {
	if !e.inNews {
		e.inNews, r.news = true, append(r.news, e)
	}
}
