package group

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/scaler/scaler/pkg/events"
)

// resolve finds the nodes that a request names, and what is wrong with the first name that finds none. With goneIsFine,
// those that were lately removed are passed over.
func (d *decision) resolve(names []string, goneIsFine bool) (nodes []*Node, cause *Cause) {
	if len(names) == 0 {
		return nil, nil
	}
	aliases := d.aliasesAmong(names)
	for _, name := range names {
		matches := aliases[name]
		id := idIn(name)
		if node := cmp.Or(d.byID[name], d.byID[id]); node != nil && (len(matches) == 0 || node.ID == name) {
			matches = []*Node{node}
		}
		switch {
		case len(matches) == 1 && !slices.Contains(nodes, matches[0]):
			nodes = append(nodes, matches[0])
		case cause != nil:
		case len(matches) > 1:
			cause = &Cause{events.Invalid, fmt.Sprintf("%d nodes are named %q; name one by its id", len(matches), clip(name))}
		case len(matches) == 0 && (!goneIsFine || !slices.ContainsFunc(d.Gone, func(t Tomb) bool { return t.ID == id || t.Name == name || t.ProviderID == name })):
			cause = &Cause{events.UnknownNode, fmt.Sprintf("the group has no node %q", clip(name))}
		}
	}
	return nodes, cause
}

// aliasesAmong finds the nodes whose name or provider id is one of the names that are not ids.
func (d *decision) aliasesAmong(names []string) map[string][]*Node {
	aliases := map[string][]*Node{}
	for _, name := range names {
		if d.byID[name] == nil {
			aliases[name] = nil
		}
	}
	if len(aliases) == 0 {
		return nil
	}
	for _, node := range d.Nodes {
		if matches, asked := aliases[node.Name]; asked {
			aliases[node.Name] = append(matches, node)
		}
		if matches, asked := aliases[node.ProviderID]; asked && node.ProviderID != node.Name {
			aliases[node.ProviderID] = append(matches, node)
		}
	}
	return aliases
}

// idIn returns the id that ends a provider id, since a cloud may have had more than one scheme for those.
func idIn(name string) string {
	if !strings.Contains(name, "://") {
		return name
	}
	return name[strings.LastIndexByte(name, '/')+1:]
}

// resolveFor is resolve for a request that would remove the nodes, which it may not if they are another source's.
func (d *decision) resolveFor(open *Open, names []string) ([]*Node, *Cause) {
	nodes, cause := d.resolve(names, true)
	for _, node := range nodes {
		cause = cmp.Or(cause, d.claimedByOther(open, node), protectedByOther(open, node))
	}
	return nodes, cause
}

// removeNamed decides remove with nodes.
func (d *decision) removeNamed(open *Open, names []string) *Cause {
	nodes, cause := d.resolveFor(open, names)
	if cause != nil || len(nodes) == 0 {
		return cause
	}
	if cause := d.crowded(); cause != nil {
		return cause
	}
	if nodes, cause = d.withoutGuarded(open, nodes); cause != nil {
		return cause
	}
	for _, node := range nodes {
		use := node.Use
		lowers := d.Base > d.Settings.Min && !node.Dud && (node.heldBy(theBase) || (use == Incoming && d.shortage(theBase) > 0))
		if lowers && use == Incoming {
			open.Shed -= d.takeBack(open, theBase, 1)
		}
		d.evict(node, open)
		if lowers {
			d.Base--
		}
		node.Lowered = node.Lowered || lowers || use == Stranger
	}
	return nil
}

// withoutGuarded leaves out the nodes that the cloud protects, and condemns the request if there are any.
func (d *decision) withoutGuarded(open *Open, nodes []*Node) ([]*Node, *Cause) {
	guarded := func(n *Node) bool { return n.Guarded && !n.going() }
	if node := find(nodes, guarded); node != nil {
		cause := protectedCause(node)
		if open.Atomic {
			return nil, &cause
		}
		open.condemn(cause)
	}
	return slices.DeleteFunc(nodes, guarded), nil
}

// evict sets a named node going, with no delay. If it was going already, the request only waits for it.
func (d *decision) evict(node *Node, open *Open) {
	switch {
	case node.Use != Leaving && node.Use != Warm:
		node.become(Leaving, d.now)
		node.For, open.Changed = open.Serial, true
	case node.For == 0 && node.Use == Warm:
		node.For, open.Changed = open.Serial, true
	default:
		node.Watchers = append(node.Watchers, open.Serial)
	}
	node.leaveByName()
}

// leaveByName sets the node going with no delay and no successor. The rolls that name it wait for it to go.
func (n *Node) leaveByName() {
	n.Use, n.Named, n.Watchers, n.Retire = Leaving, true, append(n.Watchers, n.Retire...), nil
}
