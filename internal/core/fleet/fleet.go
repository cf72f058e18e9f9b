// Package fleet keeps a group's nodes: the phase that each is in, who holds it, and why it goes.
//
// Most nodes of a large group are at rest: held, ready, and nobody's concern. The others are astir. Where, Count and
// Any look only at those, so a decision costs by what is changing and not by the size of the group.
package fleet

import (
	"slices"

	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/turn"
)

// Fleet is a group's nodes, present and lately removed.
type Fleet struct {
	// Epochs are the generations that have nodes, or may get some. The last is the current one.
	Epochs []*Epoch `json:"epochs,omitempty"`
	// Tombs are oldest first.
	Tombs []*Tomb `json:"-"`
	// Changes and TombChanges have what is still to be saved.
	Changes     each.Changes[Node] `json:"-"`
	TombChanges each.Changes[Tomb] `json:"-"`

	t *turn.Turn
	// demand is only read, for the names of holders.
	demand     *demand.Demand
	introduced bool
	byID       map[string]*Node
	// These are in order of rank. Astir may have nodes that have come to rest in this decision.
	all, astir []*Node
	byHolder   map[demand.Holder][]*Node
	held, aged int
	ages       ages
	kinds      map[Kind]int
	// ranks and lists count the nodes and the lists that there have been.
	ranks, lists uint64
	asks         asks
}

// Kind is what the nodes have in common that are counted together.
type Kind struct {
	Epoch              int
	Spec, InstanceType string
}

// New has no nodes.
func New(t *turn.Turn, wanted *demand.Demand) *Fleet {
	return &Fleet{t: t, demand: wanted, byID: map[string]*Node{}, byHolder: map[demand.Holder][]*Node{}, kinds: map[Kind]int{}}
}

// Clone is a copy in another turn, for all that deciding a request can change.
func (f *Fleet) Clone(t *turn.Turn, wanted *demand.Demand) *Fleet {
	c, nodes := New(t, wanted), each.Clone(f.all)
	for _, n := range nodes {
		n.Watchers, n.Retire, n.Protections = slices.Clone(n.Watchers), slices.Clone(n.Retire), slices.Clone(n.Protections)
	}
	c.Epochs, c.Tombs = each.Clone(f.Epochs), slices.Clone(f.Tombs)
	c.Load(nodes)
	return c
}

// Load takes in stored nodes, in the order that they appeared.
func (f *Fleet) Load(nodes []*Node) {
	for _, n := range nodes {
		f.ranks++
		n.rank, f.byID[n.ID], f.all = f.ranks, n, append(f.all, n)
		f.tally(n, 1)
		f.ages.include(n)
		if n.Phase == Held {
			f.indexHeld(n, true)
		}
		if !n.atRest() {
			f.astir = append(f.astir, n)
		}
	}
}

// Forget takes nodes out of the record.
func (f *Fleet) Forget(nodes []*Node) {
	for _, n := range nodes {
		f.noteGone(n)
	}
	for _, n := range slices.Backward(nodes) {
		delete(f.byID, n.ID)
		f.all, f.astir = each.Include(f.all, n, false), each.Include(f.astir, n, false)
		f.tally(n, -1)
		if n.Phase == Held {
			f.indexHeld(n, false)
		}
		n.rank, n.next = 0, nil
		f.asks.forget(n.ID)
		f.Changes.Note(n, false)
	}
}

// Clear forgets all nodes, removed ones too.
func (f *Fleet) Clear() {
	f.Forget(slices.Clone(f.all))
	f.dropTombs(len(f.Tombs))
	f.asks = asks{}
}

// Node returns the node with an id, or nil.
func (f *Fleet) Node(id string) *Node { return f.byID[id] }

// Nodes returns those of the ids' nodes that there still are.
func (f *Fleet) Nodes(ids []string) []*Node {
	nodes := make([]*Node, 0, len(ids))
	for _, id := range ids {
		if n := f.byID[id]; n != nil {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// All lists every node as they appeared. The slice is the Fleet's own.
func (f *Fleet) All() []*Node { return f.all }

// Astir lists the nodes that are not at rest. The slice is the Fleet's own, and changes when another node does.
func (f *Fleet) Astir() []*Node { return f.astir }

// Where lists the nodes that are astir and match.
func (f *Fleet) Where(match func(*Node) bool) []*Node { return each.Filter(f.astir, match) }

// Count counts the nodes that are astir and match.
func (f *Fleet) Count(match func(*Node) bool) int { return each.Count(f.astir, match) }

// Any reports whether a node that is astir matches.
func (f *Fleet) Any(match func(*Node) bool) bool { return slices.ContainsFunc(f.astir, match) }

// HeldBy lists a holder's nodes. The slice is the Fleet's own.
func (f *Fleet) HeldBy(holder demand.Holder) []*Node { return f.byHolder[holder] }

// Held counts the nodes of all holders.
func (f *Fleet) Held() int { return f.held }

// Serving counts the nodes that are ready and not on their way out.
func (f *Fleet) Serving() int {
	return len(f.all) - f.Count(func(n *Node) bool { return !n.Serving() })
}

// Kinds counts the nodes of each kind. The map is the Fleet's own.
func (f *Fleet) Kinds() map[Kind]int { return f.kinds }

// Spent reports whether a node may serve nobody but whoever holds it, or last did.
func (f *Fleet) Spent(n *Node) bool { return n.Used && f.t.Settings.SingleUse }

// Victims lists a holder's nodes that may go, in the order that they would.
func (f *Fleet) Victims(holder demand.Holder) []*Node {
	return InVictimOrder(each.Filter(f.HeldBy(holder), func(n *Node) bool { return !n.Protected() }))
}

// Label says what a node was made from.
func (f *Fleet) Label(n *Node, spec string, epoch int) {
	f.tally(n, -1)
	n.Spec, n.Epoch = spec, epoch
	f.tally(n, 1)
	f.touch(n)
}

// Rest ends a decision: the nodes that have come to rest are no longer looked at.
func (f *Fleet) Rest() { f.astir = slices.DeleteFunc(f.astir, (*Node).atRest) }

// touch goes with every change to a node.
func (f *Fleet) touch(n *Node) {
	f.astir = each.Include(f.astir, n, true)
	f.Changes.Note(n, true)
}

func (f *Fleet) indexHeld(n *Node, held bool) {
	before := len(f.byHolder[n.Holder])
	nodes := each.Include(f.byHolder[n.Holder], n, held)
	f.held += len(nodes) - before
	if f.byHolder[n.Holder] = nodes; len(nodes) == 0 {
		delete(f.byHolder, n.Holder)
	}
}

func (f *Fleet) tally(n *Node, by int) {
	if n.Aged {
		f.aged += by
	}
	kind := Kind{n.Epoch, n.Spec, n.InstanceType}
	if f.kinds[kind] += by; f.kinds[kind] == 0 {
		delete(f.kinds, kind)
	}
}
