package group

import (
	"cmp"
	"fmt"
	"time"

	"github.com/scaler/scaler/pkg/events"
)

// maxAsks is how many of a group's nodes are asked about at once.
const maxAsks = 256

// Forget is an Ask, for a cluster only, to drop its record of a node that is gone.
const Forget events.DrainAction = "forget"

// Draining is how far the drain of a leaving node has come.
type Draining struct {
	Since time.Time `json:"since"`
	// Done is set once the node may be deleted.
	Done bool `json:"done,omitempty"`
	// Said is the last answer that was no consent.
	Said string `json:"said,omitempty"`
}

// Ask is one question to whoever knows a node's work. It is saved before it is asked, so that a successor
// carries on with the same node.
type Ask struct {
	Action events.DrainAction
	Node   events.Node
	// Since tells this drain of the node from an earlier one.
	Since time.Time
}

// Reply answers an Ask.
type Reply struct {
	Ask
	events.DrainReply
	Err error
}

// asked is the last ask about a node.
type asked struct {
	at       time.Time
	action   events.DrainAction
	answered bool
}

func (n *Node) draining() bool { return !n.Drain.Since.IsZero() && !n.Drain.Done }

// needsDrain reports whether a node may have work. One that was never ready has had none, except in a
// cluster, which may have given it pods between two lists.
func (d *decision) needsDrain(node *Node) bool {
	return d.Settings.Drain.Via != "" && (!node.NeverReady || d.Settings.Drain.Via == Kubernetes) && !node.Drain.Done && !node.going()
}

// drained reports whether a leaving node may be deleted, and works towards that if not.
func (d *decision) drained(node *Node) bool {
	if !d.needsDrain(node) {
		return true
	}
	if node.Drain.Since.IsZero() {
		node.Drain.Since, node.Undrain = d.now, time.Time{}
	}
	// Time in which nobody was asking does not count.
	if !d.come(latest(node.Drain.Since, latest(d.mem.since, d.mem.resumed)).Add(d.Settings.Drain.Timeout)) {
		d.ask(node, events.Drain)
		return false
	}
	d.stay(node, Cause{events.Blocked, fmt.Sprintf("node %s was not drained after %s: %s", node.ID, d.Settings.Drain.Timeout, cmp.Or(node.Drain.Said, "no answer"))})
	return false
}

// ask sends one question about a node at a time, and the same one once each pollInterval.
func (d *decision) ask(node *Node, action events.DrainAction) {
	last, before := d.mem.asked[node.ID]
	if (before && !last.answered) || (last.action == action && !d.come(last.at.Add(d.Settings.PollInterval))) || d.mem.asking >= maxAsks {
		return
	}
	if d.mem.asked == nil {
		d.mem.asked = map[string]asked{}
	}
	d.mem.asked[node.ID] = asked{at: d.now, action: action}
	d.mem.asking++
	d.out.Asks = append(d.out.Asks, Ask{Action: action, Node: node.Node, Since: node.Drain.Since})
}

// undrain tells of the nodes that were asked to drain and stay, until somebody hears.
func (d *decision) undrain() {
	for _, node := range d.Nodes {
		switch {
		case node.Undrain.IsZero():
		case d.Settings.Drain.Via == "":
			node.Undrain = time.Time{}
		default:
			d.ask(node, events.Undrain)
		}
	}
}

// nobodyListens reports whether an undrain that failed is to be given up: it was really sent, and drain.timeout late.
// A cluster keeps its cordon however long it is away, so there it never is.
func (d *decision) nobodyListens(node *Node, sent time.Time, err error) bool {
	patience := max(d.Settings.Drain.Timeout, time.Minute)
	return d.Settings.Drain.Via != Kubernetes && !failureOf(err).passing() && sent.After(latest(node.Undrain, d.mem.since).Add(patience))
}

// deregister has the cluster forget the nodes that are gone, for as long as they are remembered here.
func (d *decision) deregister() {
	for i := range d.Gone {
		tomb := &d.Gone[i]
		tomb.Registered = tomb.Registered && d.Settings.Drain.Via == Kubernetes && d.now.Sub(tomb.At) <= tombLife && d.byID[tomb.ID] == nil
		if tomb.Registered {
			d.ask(&Node{Node: events.Node{ID: tomb.ID, Name: cmp.Or(tomb.Name, tomb.ID), ProviderID: tomb.ProviderID}}, Forget)
		}
	}
}

func (d *decision) absorbReply(reply Reply) {
	last, known := d.mem.asked[reply.Node.ID]
	if !known || last.answered {
		return
	}
	d.mem.asking--
	delete(d.mem.asked, reply.Node.ID)
	again := func() { d.mem.asked[reply.Node.ID] = asked{at: last.at, action: last.action, answered: true} }

	node := d.byID[reply.Node.ID]
	switch {
	case reply.Action == Forget && reply.Err != nil:
		again()
	case reply.Action == Forget:
		for i := range d.Gone {
			d.Gone[i].Registered = d.Gone[i].Registered && d.Gone[i].ID != reply.Node.ID
		}
	case node == nil:
	case reply.Action == events.Undrain && (reply.Err == nil || d.nobodyListens(node, last.at, reply.Err)):
		node.Undrain = time.Time{}
	case reply.Action == events.Undrain:
		again()
	case !node.draining() || !node.Drain.Since.Equal(reply.Since):
	case reply.Err != nil:
		node.Drain.Said = clip(reply.Err.Error())
		again()
	case reply.Status == events.Drained:
		node.Drain.Done, node.Drain.Said = true, ""
	case reply.Status == events.Refused:
		node.Refused = d.now
		d.passOver(node, Cause{events.Blocked, fmt.Sprintf("node %s refused to drain: %s", node.ID, cmp.Or(clip(reply.Message), "no reason given"))})
	default:
		node.Drain.Said = cmp.Or(clip(reply.Message), "still draining")
		again()
	}
}

// reclaimDraining takes back nodes whose drain keeps the group from growing under max.
func (d *decision) reclaimDraining() {
	draining := filter(d.Nodes, func(n *Node) bool { return n.draining() && n.ready() && !n.Named && !n.Replaced && !d.outdated(n) })
	if len(draining) == 0 {
		return
	}
	lacking := d.demand(sharedLane) - d.surge() - d.supply(sharedLane, nil) - d.warm()
	for _, node := range draining[:min(max(lacking-max(d.room(), 0), 0), len(draining))] {
		node.Use, node.Drain, node.Undrain = Warm, Draining{}, d.now
	}
}
