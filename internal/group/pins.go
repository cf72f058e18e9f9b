package group

import "slices"

// An atomic claim is pinned to the spec of its nodes. What it lacks later, and the successors of its nodes, grow in a
// lane of its own, which waits for that spec and holds up no other.

// Pin is the spec that a claim keeps to.
type Pin struct {
	// Label outlasts edits of the spec, as its id would not.
	Label string `json:"label"`
	Lane  uint64 `json:"lane"`
	Tries Tries  `json:"tries,omitzero"`
}

// pin ties a claim to the one spec that all its nodes have, if there is one.
func (d *decision) pin(claim *Claim) {
	held := filter(d.Nodes, func(n *Node) bool { return n.heldBy(claim.holder()) })
	if claim.Pin.Lane != 0 || len(held) == 0 || slices.ContainsFunc(held, func(n *Node) bool { return n.Spec != held[0].Spec }) {
		return
	}
	if i := slices.IndexFunc(d.Settings.Specs, func(s Spec) bool { return s.ID == held[0].Spec }); i >= 0 {
		claim.Pin = Pin{Label: d.Settings.Specs[i].Label, Lane: d.nextSerial()}
	}
}

// followPin applies a claim request to the claim's pin. Only growth that does not ask to be atomic undoes it.
func (d *decision) followPin(open *Open, claim *Claim, grows bool) {
	switch {
	case open.Atomic:
		d.pin(claim)
	case grows:
		claim.Pin = Pin{}
	}
	if d.pinnedSpec(claim) == nil {
		return
	}
	if open.Atomic = true; open.Want > 0 {
		d.relane(claim.Pin.Lane, open.Serial)
	}
}

// pinnedSpec returns the spec that a claim keeps to, or nil if any will do. The claim may be nil.
func (r *Record) pinnedSpec(claim *Claim) *Spec {
	if claim == nil || claim.Pin.Lane == 0 || len(r.Settings.Specs) < 2 {
		return nil
	}
	if i := slices.IndexFunc(r.Settings.Specs, func(s Spec) bool { return s.Label == claim.Pin.Label }); i >= 0 {
		return new(r.Settings.Specs[i])
	}
	return nil
}

// claimOfLane returns the claim that a lane grows for, by its pin or by its atomic request, or nil.
func (r *Record) claimOfLane(lane uint64) *Claim {
	if lane == sharedLane {
		return nil
	}
	if open := r.open(lane); open != nil {
		return r.claimOf(open.Holder)
	}
	return find(r.Claims, func(c *Claim) bool { return c.Pin.Lane == lane })
}

// triesOf is a lane's backoff.
func (r *Record) triesOf(lane uint64) *Tries {
	if claim := r.claimOfLane(lane); claim != nil && claim.Pin.Lane == lane {
		return &claim.Pin.Tries
	}
	return &r.Growth
}

// repair is what a pinned claim's lane is to bring.
type repair struct {
	claim *Claim
	// lacking is the claim's shortage that no request waits for.
	lacking  int
	retirees []*Node
}

func (r repair) demand() int { return r.lacking + len(r.retirees) }

// repairs lists the pinned claims that need nodes.
func (d *decision) repairs() []repair {
	pinned := filter(d.Claims, func(c *Claim) bool { return d.pinnedSpec(c) != nil })
	if len(pinned) == 0 {
		return nil
	}
	lacking, retirees := d.unownedByHolder(), map[Holder][]*Node{}
	for _, node := range d.retirees()[:max(d.surge(), 0)] {
		retirees[node.Holder] = append(retirees[node.Holder], node)
	}
	var repairs []repair
	for _, claim := range pinned {
		if r := (repair{claim, lacking[claim.holder()], retirees[claim.holder()]}); r.demand() > 0 {
			repairs = append(repairs, r)
		}
	}
	return repairs
}

// repair gives pinned claims the ready nodes of their specs, and returns what is left of the pool.
func (d *decision) repair(reserved map[uint64][]*Node, pool []*Node) []*Node {
	for _, r := range d.repairs() {
		fitting := append(reserved[r.claim.Pin.Lane], ofSpec(pool, d.pinnedSpec(r.claim))...)
		n := min(r.lacking, len(fitting))
		for _, node := range fitting[:n] {
			d.hand(node, r.claim.holder(), nil)
		}
		d.succeed(r.retirees, fitting[n:])
		if n > 0 {
			r.claim.Pin.Tries = Tries{}
		}
		pool = slices.DeleteFunc(pool, func(n *Node) bool { return n.Use == Held || n.Use == Leaving })
	}
	return pool
}

// ofSpec is the nodes of one spec, or all for nil.
func ofSpec(nodes []*Node, spec *Spec) []*Node {
	return filter(nodes, func(n *Node) bool { return spec == nil || n.Spec == spec.ID })
}

// closeLanes gives the shared lane what is on its way for claims that no longer need it.
func (d *decision) closeLanes() {
	needed := map[uint64]bool{sharedLane: true}
	for _, r := range d.repairs() {
		needed[r.claim.Pin.Lane] = true
	}
	for _, claim := range d.Claims {
		if !needed[claim.Pin.Lane] {
			claim.Pin.Tries = Tries{}
		}
	}
	for _, node := range d.Nodes {
		if node.Use == Incoming && !needed[node.For] && d.open(node.For) == nil {
			node.For = sharedLane
		}
	}
	for _, step := range d.Steps {
		if !needed[step.For] && d.open(step.For) == nil {
			step.For = sharedLane
		}
	}
}

// rollsIn lists the requests that wait for a pinned claim's lane to bring a successor.
func (d *decision) rollsIn(lane uint64) []*Open {
	claim := d.claimOfLane(lane)
	return filter(d.Open, func(o *Open) bool {
		return claim != nil && o.rolls() && slices.ContainsFunc(d.Nodes, func(n *Node) bool {
			return n.heldBy(claim.holder()) && slices.Contains(n.Retire, o.Serial)
		})
	})
}
