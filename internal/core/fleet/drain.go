package fleet

import (
	"cmp"
	"time"

	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// Drain is how far the asking about a draining node has come.
type Drain struct {
	Since time.Time `json:"since"`
	// Done is set once the node may be deleted.
	Done bool `json:"done,omitempty"`
	// Said is the last answer that was no consent.
	Said string `json:"said,omitempty"`
}

// AwaitsConsent reports whether the node is being asked about.
func (n *Node) AwaitsConsent() bool { return !n.Drain.Since.IsZero() && !n.Drain.Done }

// NeedsConsent reports whether a node may have work. One that was never ready has had none, except in a
// cluster, which may have given it pods between two lists.
func (f *Fleet) NeedsConsent(n *Node) bool {
	via := f.t.Settings.Drain.Via
	return via != "" && (!n.NeverReady || via == settings.Kubernetes) && !n.Drain.Done && !n.Going() && n.Reason != Done
}

// Waive lets a node go that is being asked about, with no answer.
func (f *Fleet) Waive(n *Node) {
	n.Drain.Done = !n.Drain.Since.IsZero()
	f.touch(n)
}

// SeekConsent asks about a draining node, and says why it stays once drain.timeout has passed.
func (f *Fleet) SeekConsent(n *Node) *turn.Cause {
	if n.Drain.Since.IsZero() {
		n.Drain.Since, n.Undrain = f.t.Now, time.Time{}
		f.touch(n)
	}
	// Time in which nobody was asking does not count.
	timeout := f.t.Settings.Drain.Timeout
	if f.t.Come(turn.Latest(n.Drain.Since, turn.Latest(f.t.Since, f.t.Resumed)).Add(timeout)) {
		return turn.Because(events.Blocked, "node %s was not drained after %s: %s", n.ID, timeout, cmp.Or(n.Drain.Said, "no answer"))
	}
	f.ask(f.about(n, events.Drain))
	return nil
}

// Undrain tells of the nodes that were asked to drain and stay, until somebody hears.
func (f *Fleet) Undrain() {
	for _, n := range f.astir {
		switch {
		case n.Undrain.IsZero():
		case f.t.Settings.Drain.Via == "":
			n.Undrain = time.Time{}
			f.touch(n)
		default:
			f.ask(f.about(n, events.Undrain))
		}
	}
}

// Deregister has the cluster forget the nodes that are gone, for as long as they are remembered here.
func (f *Fleet) Deregister() {
	for _, tomb := range f.Tombs {
		switch {
		case !tomb.Registered:
		case f.t.Settings.Drain.Via != settings.Kubernetes || f.t.Now.Sub(tomb.At) > tombLife || f.byID[tomb.ID] != nil:
			f.unregister(tomb)
		default:
			f.ask(Ask{Action: Deregister, Node: events.Node{ID: tomb.ID, Name: cmp.Or(tomb.Name, tomb.ID), ProviderID: tomb.ProviderID}})
		}
	}
}

func (f *Fleet) unregister(tomb *Tomb) {
	tomb.Registered = false
	f.TombChanges.Note(tomb, true)
}

// Hear takes in a reply. It returns the node, if that has refused to drain.
func (f *Fleet) Hear(reply Reply) (refuser *Node) {
	sent, awaited := f.asks.answer(reply.Node.ID)
	n, again := f.byID[reply.Node.ID], false
	switch {
	case !awaited:
		return nil
	case reply.Action == Deregister:
		again = reply.Err != nil
		for _, tomb := range f.Tombs {
			if !again && tomb.ID == reply.Node.ID {
				f.unregister(tomb)
			}
		}
	case n == nil:
	case reply.Action == events.Undrain:
		if again = reply.Err != nil && !f.nobodyListens(n, sent, reply.Err); !again {
			n.Undrain = time.Time{}
		}
	case !n.AwaitsConsent() || !n.Drain.Since.Equal(reply.Since):
	case reply.Err != nil:
		n.Drain.Said, again = turn.Clip(reply.Err.Error()), true
	case reply.Status == events.Drained:
		n.Drain.Done, n.Drain.Said = true, ""
	case reply.Status == events.Refused && (n.Going() || n.Vanished()):
		// It seems to be going all the same, so a node that went in its place would be one too many.
		again = true
	case reply.Status == events.Refused:
		n.Refused, refuser = f.t.Now, n
	default:
		n.Drain.Said, again = cmp.Or(turn.Clip(reply.Message), "still draining"), true
	}
	if n != nil {
		f.touch(n)
	}
	if !again {
		f.asks.forget(reply.Node.ID)
	}
	return refuser
}

// nobodyListens reports whether an undrain that failed is to be given up: it was really sent, and drain.timeout late.
// A cluster keeps its cordon however long it is away, so there it never is.
func (f *Fleet) nobodyListens(n *Node, sent time.Time, err error) bool {
	drain := f.t.Settings.Drain
	return drain.Via != settings.Kubernetes && !turn.FailureOf(err).Passing() &&
		sent.After(turn.Latest(n.Undrain, f.t.Since).Add(max(drain.Timeout, time.Minute)))
}
