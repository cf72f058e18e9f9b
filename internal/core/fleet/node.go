package fleet

import (
	"cmp"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// Node is one machine. Only its Fleet changes it.
type Node struct {
	// What lists show of it.
	events.Node `json:"-"`
	State       providers.State `json:"state"`
	// Guarded is the cloud's own protection against removal.
	Guarded bool `json:"guarded,omitempty"`
	// NeverReady is set on a node of scaler's until it has been ready once.
	NeverReady bool `json:"neverReady,omitempty"`
	// shown numbers the last list that had it, and next is the node that followed it there.
	shown uint64
	next  *Node
	// Unlisted is when a receipt named the node, until a list shows it.
	Unlisted time.Time `json:"unlisted,omitzero"`
	// Missing is when the first of the lists that lack it began.
	Missing time.Time `json:"missing,omitzero"`
	// Unready is when lists began to show a held node as pending, where a cluster decides readiness.
	Unready time.Time `json:"unready,omitzero"`
	// FirstSeen stands in for a creation time that the provider does not tell.
	FirstSeen time.Time `json:"firstSeen,omitzero"`

	// Tokens has the digests of the tokens that it may have been given. up is set while only its check-in is lacking.
	Tokens  []string `json:"tokens,omitempty"`
	CheckIn CheckIn  `json:"checkIn,omitempty"`
	up      bool
	// Ailing is when lists began to show it stopped or failed, and Sick is set once that has settled.
	Ailing time.Time `json:"ailing,omitzero"`
	Sick   bool      `json:"sick,omitempty"`
	// Aged is set once it is older than maxAge.
	Aged bool `json:"aged,omitempty"`
	// Strikes is how many boots in a row had failed when it was made.
	Strikes int `json:"strikes,omitempty"`

	// Where it is in its life, why, and since when.
	Phase  Phase     `json:"phase"`
	Reason Reason    `json:"reason,omitempty"`
	Since  time.Time `json:"since"`
	// Holder holds the node, or last did. Source is that of the claim that gave it back, until it is held again.
	Holder demand.Holder `json:"holder,omitempty"`
	Source string        `json:"source,omitempty"`
	// Used is set once a claim has held it.
	Used bool `json:"used,omitempty"`
	// WasHeld is set from when anybody has let it go until it is held again.
	WasHeld bool `json:"wasHeld,omitempty"`
	Epoch   int  `json:"epoch"`
	// Spec is the id of the spec that it was made from, if scaler made it.
	Spec string `json:"spec,omitempty"`

	// For is the lane that a booting node is reserved for, or the open request that set any other going.
	For uint64 `json:"for,omitempty"`
	// Watchers are later requests that wait for it to go, too. Retire has those that wait for its successor.
	Watchers    []uint64     `json:"watchers,omitempty"`
	Retire      []uint64     `json:"retire,omitempty"`
	Protections []Protection `json:"protections,omitempty"`

	// How its removal is going.
	Drain Drain `json:"drain,omitzero"`
	// Refused is when it last refused to drain. Undrain is when its drain was called off, until that has been told.
	Refused time.Time `json:"refused,omitzero"`
	Undrain time.Time `json:"undrain,omitzero"`
	// Accepted is when it became Removing.
	Accepted time.Time  `json:"accepted,omitzero"`
	Removal  turn.Tries `json:"removal,omitzero"`

	Story
	rank uint64
}

// Rank orders nodes as they appeared.
func (n *Node) Rank() uint64 { return n.rank }

// Ready reports whether lists show the node ready, and it has not fallen silent.
func (n *Node) Ready() bool {
	return n.State == providers.Ready && !n.Vanished() && n.CheckIn != Silent
}

// Serving reports whether the node counts as one of the group's ready nodes.
func (n *Node) Serving() bool { return n.Ready() && !n.Leaving() }

// Vanished reports whether lists have stopped showing the node. One that they have yet to show is not doubted.
func (n *Node) Vanished() bool { return !n.Missing.IsZero() && n.Unlisted.IsZero() }

// Unsettled reports whether the node is about to prove either ready or lost.
func (n *Node) Unsettled() bool {
	return !n.Ready() && (!n.Missing.IsZero() || n.State == providers.Pending || n.State == providers.Removing)
}

// Leaving reports whether the node goes, whatever is needed later.
func (n *Node) Leaving() bool { return n.Phase == Draining || n.Phase == Removing }

// Going reports whether the cloud has stopped counting the node.
func (n *Node) Going() bool { return n.Phase == Removing || n.State == providers.Removing }

// Foreign reports whether the node is not yet taken for the group's own.
func (n *Node) Foreign() bool {
	return n.Phase == Foreign || n.Phase == Successor || n.Phase == Recovered
}

// Lost reports whether a node is going, or missing, though no call of scaler's has lowered the cloud's count for it.
func (n *Node) Lost() bool {
	return !n.Foreign() && n.Phase != Removing && (n.State == providers.Removing || n.Vanished())
}

// Succeeds reports whether the node is a successor that can still take over.
func (n *Node) Succeeds() bool { return n.Phase == Successor && !n.Going() }

// HeldBy reports whether a holder holds the node.
func (n *Node) HeldBy(holder demand.Holder) bool { return n.Phase == Held && n.Holder == holder }

// BootingIn reports whether the node is on its way in a lane.
func (n *Node) BootingIn(lane uint64) bool { return n.Phase == Booting && n.For == lane }

// Awaited reports whether a request asked for the node to go, whether or not that request is still open.
func (n *Node) Awaited() bool { return n.For != 0 || len(n.Watchers) > 0 || n.Reason.Lowered() }

// Stuck reports whether the node's removal has failed and is tried again, with no request waiting for it.
func (n *Node) Stuck() bool { return n.Phase != Held && !n.Awaited() && !n.Removal.NextTry.IsZero() }

// atRest reports whether no decision has any business with the node until a request or a list concerns it.
func (n *Node) atRest() bool {
	return n.Phase == Held && n.Ready() && len(n.Retire)+len(n.Protections) == 0 && (!n.Aged || n.Holder != demand.TheBase) &&
		n.Missing.IsZero() && n.Undrain.IsZero() && n.Removal.NextTry.IsZero()
}

// In matches the nodes of a phase.
func In(phase Phase) func(*Node) bool { return func(n *Node) bool { return n.Phase == phase } }

// InVictimOrder sorts nodes by which goes first: the unready, then those of old epochs, then the newest.
func InVictimOrder(nodes []*Node) []*Node {
	slices.SortFunc(nodes, victimFirst)
	return nodes
}

func victimFirst(a, b *Node) int {
	return cmp.Or(each.FalseFirst(a.Ready(), b.Ready()), cmp.Compare(a.Epoch, b.Epoch), b.CreatedAt.Compare(a.CreatedAt), cmp.Compare(b.rank, a.rank))
}

// ProtectedLast is InVictimOrder for nodes of which even a protected one may have to be let go.
func ProtectedLast(nodes []*Node) []*Node {
	slices.SortFunc(nodes, func(a, b *Node) int { return cmp.Or(each.FalseFirst(a.Protected(), b.Protected()), victimFirst(a, b)) })
	return nodes
}

// Shown is nodes as an event or a result lists them.
func Shown(nodes []*Node) []events.Node {
	listed := make([]events.Node, min(len(nodes), events.MaxListedNodes))
	for i := range listed {
		listed[i] = nodes[i].Node
	}
	return listed
}
