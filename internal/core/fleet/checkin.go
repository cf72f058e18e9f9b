package fleet

import (
	"time"

	"github.com/scaler/scaler/pkg/providers"
)

// CheckIn is how a node that has a token stands. Any other has none.
type CheckIn string

// The states of a node's check-in.
const (
	Unheard CheckIn = "awaited" // it has yet to call, and is not ready until it has
	Heard   CheckIn = "heard"
	Silent  CheckIn = "silent"
)

// RollCall is what the worker knows of check-ins and the record does not. It may repeat itself.
type RollCall struct {
	Heard []Hearing
	// These are ids. Done have said that their work is over.
	Silent, Done []string
	// Late counts the nodes that may be about to prove silent: they have missed a call, or this worker has heard none yet.
	Late int
	// Check-ins are known to have got through From one time Until another. NoGateway is set if they do not now.
	From, Until time.Time
	NoGateway   bool
}

// Hearing is a node that has called, and the digest of the token that it showed.
type Hearing struct{ ID, Digest string }

// Expect has a new node wait for a check-in with a token that has one of the digests.
func (f *Fleet) Expect(n *Node, digests []string) {
	n.Tokens, n.CheckIn = digests, Unheard
	n.holdBack()
	f.touch(n)
}

// holdBack keeps a node that the provider has just described from being ready before it has checked in.
func (n *Node) holdBack() {
	if n.up = n.CheckIn == Unheard && n.State == providers.Ready; n.up {
		n.State = providers.Pending
	}
}

// OnlyUnheard reports whether a check-in is all that keeps the node from being ready.
func (n *Node) OnlyUnheard() bool { return n.up }

// CheckedIn notes a node's call, and reports whether that has made it ready for the first time. It has shown which of
// its tokens it has, so a second machine that a late call made with another cannot speak for it.
func (f *Fleet) CheckedIn(n *Node, digest string) (booted bool) {
	if digest != "" {
		n.Tokens = []string{digest}
	}
	if n.CheckIn, booted = Heard, n.up; booted {
		n.State, n.up = providers.Ready, false
		f.booted(n)
	}
	f.touch(n)
	return booted
}

// FellSilent notes that a node has stopped calling.
func (f *Fleet) FellSilent(n *Node) {
	n.CheckIn = Silent
	f.touch(n)
}
