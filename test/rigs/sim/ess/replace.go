package ess

import "github.com/scaler/scaler/test/rigs/sim/simkit"

var _ simkit.Replacer = (*Cloud)(nil)

// FailHealthCheck implements [simkit.Replacer].
func (c *Cloud) FailHealthCheck(name, id string) { c.SetHealthy(name, id, false) }

// Interrupt implements [simkit.Replacer]. A group without a desired capacity makes good only its minimum.
func (c *Cloud) Interrupt(name, id string) {
	c.with(name, func(g *group) {
		if i := g.instance(id); i != nil {
			c.destroy(g, c.begin(g, ""), i, c.deleteTime)
		}
		if !g.hasDesired && len(g.live()) < g.min {
			c.resize(g, c.begin(g, ""), g.min)
		}
	})
}

// LaunchAhead implements [simkit.Replacer], as a rebalancing: one activity, beside which no other can run.
func (c *Cloud) LaunchAhead(name, id string) (finish func()) {
	c.with(name, func(g *group) {
		g.rebalancing = c.begin(g, "")
		g.rebalancing.open = true
		c.create(g, g.rebalancing, c.bootTime)
	})
	return func() {
		c.with(name, func(g *group) {
			if i := g.instance(id); i != nil {
				c.destroy(g, g.rebalancing, i, c.deleteTime)
			}
			g.rebalancing.open, g.rebalancing = false, nil
		})
	}
}

// ScaleIn has a rule of the group's own stop an instance, as it does under the policy recycle.
func (c *Cloud) ScaleIn(name, id string) {
	c.withInstance(name, id, func(g *group, i *instance) {
		i.forcedState = stateStopped
		g.desired--
	})
}

// Recycle gives a group the policy recycle, and so many stopped instances as earlier scale-ins have left. They are
// listed, count for no capacity, and are started again before any instance is made.
func (c *Cloud) Recycle(name string, stopped int) (ids []string) {
	c.with(name, func(g *group) {
		g.recycles = true
		a := c.begin(g, "")
		for range stopped {
			i := c.create(g, a, 0)
			i.forcedState, ids = stateStopped, append(ids, i.id)
		}
	})
	return ids
}
