package group

import (
	"cmp"
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// Use is what a node is there for.
type Use string

// The uses of a node.
const (
	Incoming Use = "incoming" // made by a step, and given to nobody yet
	Held     Use = "held"     // by the base or a claim
	Warm     Use = "warm"     // freed; it goes after scaleDownDelay unless it is needed again
	Leaving  Use = "leaving"  // it goes, whatever is needed later
	Stranger Use = "stranger" // made by somebody else, and not adopted yet
)

// Holder is a claim's serial, or theBase.
type Holder uint64

const theBase Holder = 0

// Node is one machine in the record.
type Node struct {
	events.Node
	State providers.State `json:"state"`
	Epoch int             `json:"epoch"`
	// Spec is the id of the spec that it was made from, if scaler made it.
	Spec string `json:"spec,omitempty"`

	Use Use `json:"use"`
	// Since is when it got that use.
	Since time.Time `json:"since"`
	// Holder holds the node, or last did.
	Holder Holder `json:"holder,omitempty"`
	// For is the open request that it is reserved for (Incoming) or that set it going (Warm, Leaving).
	For uint64 `json:"for,omitempty"`
	// Watchers are later requests that wait for it to go, too.
	Watchers []uint64 `json:"watchers,omitempty"`
	// Source is that of the claim that gave it back, until it is held again.
	Source string `json:"source,omitempty"`
	// Lowered is set if the base was lowered, or kept from rising, for it to go. No other node that stays joins the base.
	Lowered bool `json:"lowered,omitempty"`
	// Named is set if a request named it to go, so that no other node will do.
	Named bool `json:"named,omitempty"`

	// Unlisted is when a receipt named the node, until a list shows it.
	Unlisted time.Time `json:"unlisted,omitzero"`
	// Missing is when the first of the lists that lack it began.
	Missing time.Time `json:"missing,omitzero"`
	// Unready is when lists began to show a held node as pending, where a cluster decides readiness.
	Unready time.Time `json:"unready,omitzero"`
	// NeverReady is set on a node of scaler's until it has been ready once.
	NeverReady bool `json:"neverReady,omitempty"`
	// Dud is set on a node that was given up before it was put to use.
	Dud bool `json:"dud,omitempty"`
	// Recovered is set on a stranger that a step made after the backup that the record is from. The request that
	// it was made for may be decided again, so it fills a shortage before any new node is made.
	Recovered bool `json:"recovered,omitempty"`
	// Successor is set on a stranger that a counting cloud launched in place of another node.
	Successor bool `json:"successor,omitempty"`
	// Guarded is the cloud's own protection against removal.
	Guarded bool `json:"guarded,omitempty"`

	Protections []Protection `json:"protections,omitempty"`
	// Retire lists the open requests that name it to be replaced. Replaced is set once a roll has set it going.
	Retire   []uint64 `json:"retire,omitempty"`
	Replaced bool     `json:"replaced,omitempty"`

	Drain Draining `json:"drain,omitzero"`
	// Refused is when it last refused to drain.
	Refused time.Time `json:"refused,omitzero"`
	// Undrain is when its drain was called off, until that has been told.
	Undrain time.Time `json:"undrain,omitzero"`
	// Accepted is when the provider took on its removal.
	Accepted time.Time `json:"accepted,omitzero"`
	Removal  Tries     `json:"removal,omitzero"`
}

// Tomb is a node that scaler has lately removed.
type Tomb struct {
	ID         string    `json:"id"`
	Name       string    `json:"name,omitempty"`
	ProviderID string    `json:"providerID,omitempty"`
	At         time.Time `json:"at"`
	// Registered is set until the cluster that the node was in has been told to forget it.
	Registered bool `json:"registered,omitempty"`
}

func (n *Node) ready() bool { return n.State == providers.Ready && !n.vanished() }

// vanished reports whether lists have stopped showing the node. One that they have yet to show is not doubted.
func (n *Node) vanished() bool { return !n.Missing.IsZero() && n.Unlisted.IsZero() }

// unsettled reports whether the node is about to prove either ready or lost.
func (n *Node) unsettled() bool {
	return !n.ready() && (!n.Missing.IsZero() || n.State == providers.Pending || n.State == providers.Removing)
}

// going reports whether the cloud has stopped counting the node.
func (n *Node) going() bool { return !n.Accepted.IsZero() || n.State == providers.Removing }

func (n *Node) heldBy(holder Holder) bool { return n.Use == Held && n.Holder == holder }

func (n *Node) protected() bool { return n.Guarded || len(n.Protections) > 0 }

// mustStay is protected, except that naming a node overrides the namer's own protection.
func (n *Node) mustStay() bool { return n.Guarded || (len(n.Protections) > 0 && !n.Named && !n.Dud) }

// awaited reports whether a request asked for the node to go, whether or not that request is still open.
func (n *Node) awaited() bool { return n.For != 0 || len(n.Watchers) > 0 || n.Lowered }

// surplus reports whether the node's removal has failed and is tried again, with no request waiting for it.
func (n *Node) surplus() bool { return n.Use != Held && !n.awaited() && !n.Removal.NextTry.IsZero() }

func (n *Node) update(seen providers.Node) {
	n.Node = events.Node{
		ID: seen.ID, Name: seen.Name, ProviderID: seen.ProviderID, Addresses: seen.Addresses,
		Zone: seen.Zone, InstanceType: seen.InstanceType, CreatedAt: seen.CreatedAt.UTC(),
	}
	if year := n.CreatedAt.Year(); year < 0 || year > 9999 {
		// JSON cannot hold it, and the record could not be saved.
		n.CreatedAt = time.Time{}
	}
	n.State, n.Guarded = seen.State, seen.Protected
}

// become gives the node a use and forgets whoever waited on its last one.
func (n *Node) become(use Use, at time.Time) {
	n.Use, n.Since = use, at
	n.For, n.Watchers, n.Lowered, n.Named, n.Recovered, n.Successor = 0, nil, false, false, false, false
	if !n.Drain.Since.IsZero() {
		n.Undrain = latest(at, n.Drain.Since)
	}
	n.Accepted, n.Removal, n.Drain, n.Replaced = time.Time{}, Tries{}, Draining{}, false
}

func (n *Node) giveTo(holder Holder, at time.Time) {
	n.become(Held, at)
	n.Holder, n.Source = holder, ""
}

// inVictimOrder sorts nodes by which goes first: the unready, then those of old epochs, then the newest.
func inVictimOrder(nodes []*Node) []*Node {
	// The record lists nodes as they appeared, so reversing it settles ties in favour of the newest.
	slices.Reverse(nodes)
	slices.SortStableFunc(nodes, func(a, b *Node) int {
		return cmp.Or(falseFirst(a.ready(), b.ready()), cmp.Compare(a.Epoch, b.Epoch), b.CreatedAt.Compare(a.CreatedAt))
	})
	return nodes
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// shown is nodes as an event or a result lists them.
func shown(nodes []*Node) []events.Node {
	listed := make([]events.Node, min(len(nodes), events.MaxListedNodes))
	for i := range listed {
		listed[i] = nodes[i].Node
	}
	return listed
}
