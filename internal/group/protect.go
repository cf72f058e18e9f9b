package group

import (
	"fmt"
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/events"
)

// Protection is one source's wish that a node stay.
type Protection struct {
	Source string    `json:"source"`
	Until  time.Time `json:"until,omitzero"`
}

func (d *decision) protect(open *Open, request events.Request) *Cause {
	nodes, cause := d.resolve(request.Nodes, false)
	if cause != nil {
		return cause
	}
	sent := d.removalSteps()
	for _, node := range nodes {
		if cause := d.claimedByOther(open, node); cause != nil {
			return cause
		}
		if node.Named || len(node.Retire) > 0 || node.Dud || node.going() || sent[node.ID] != nil {
			return &Cause{events.Blocked, fmt.Sprintf("node %s is already being removed", node.ID)}
		}
	}
	own := func(p Protection) bool { return p.Source == open.source() }
	total := count(nodes, func(n *Node) bool { return !slices.ContainsFunc(n.Protections, own) })
	for _, node := range d.Nodes {
		total += len(node.Protections)
	}
	if total > maxProtections {
		return &Cause{events.Limit, fmt.Sprintf("the group would have more than %d protections", maxProtections)}
	}
	protection := Protection{Source: open.source()}
	if request.TTL > 0 {
		protection.Until = open.Stored.Add(request.TTL)
	}
	for _, node := range nodes {
		open.Changed = open.Changed || !slices.ContainsFunc(node.Protections, func(p Protection) bool {
			return p.Source == protection.Source && p.Until.Equal(protection.Until)
		})
		node.unprotect(own)
		node.Protections = append(node.Protections, protection)
	}
	return nil
}

// unprotect lifts the source's own protection. Any other source's stands.
func (d *decision) unprotect(open *Open, request events.Request) *Cause {
	nodes, cause := d.resolve(request.Nodes, true)
	if cause != nil {
		return cause
	}
	own := func(p Protection) bool { return p.Source == open.source() }
	for _, node := range nodes {
		if !slices.ContainsFunc(node.Protections, own) {
			if cause := protectedByOther(open, node); cause != nil {
				return cause
			}
		}
	}
	for _, node := range nodes {
		open.Changed = node.unprotect(own) || open.Changed
	}
	return nil
}

func (n *Node) unprotect(match func(Protection) bool) bool {
	before := len(n.Protections)
	n.Protections = slices.DeleteFunc(n.Protections, match)
	return len(n.Protections) < before
}

func protectedByOther(open *Open, node *Node) *Cause {
	if slices.ContainsFunc(node.Protections, func(p Protection) bool { return p.Source != open.source() }) {
		return &Cause{events.Forbidden, fmt.Sprintf("another source protects node %s", node.ID)}
	}
	return nil
}

func protectedCause(node *Node) Cause {
	if node.Guarded {
		return Cause{events.Blocked, fmt.Sprintf("the cloud protects node %s against removal", node.ID)}
	}
	return Cause{events.Blocked, fmt.Sprintf("node %s is protected", node.ID)}
}

// spareProtected calls off the removals, not sent yet, of nodes that have come to be protected.
func (d *decision) spareProtected() {
	var sent map[string]*Step
	for _, node := range filter(d.Nodes, func(n *Node) bool {
		return n.mustStay() && !n.going() && (n.Use == Leaving || (n.Use == Warm && n.awaited()))
	}) {
		if sent == nil {
			sent = d.removalSteps()
		}
		if sent[node.ID] == nil && !node.Removal.NextTry.After(d.now) {
			d.passOver(node, protectedCause(node))
		}
	}
}
