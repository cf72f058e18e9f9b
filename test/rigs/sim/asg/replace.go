package asg

import (
	"time"

	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

var _ simkit.Replacer = (*Cloud)(nil)

// FailHealthCheck implements [simkit.Replacer].
func (c *Cloud) FailHealthCheck(name, id string) {
	c.with(name, func(g *group) { g.find(id).health = "Unhealthy" })
}

// Interrupt implements [simkit.Replacer]. Protection from scale-in does not hinder it.
func (c *Cloud) Interrupt(name, id string) {
	c.with(name, func(g *group) {
		if i := g.find(id); i != nil {
			g.terminate(i)
		}
	})
}

// LaunchAhead implements [simkit.Replacer], as an instance refresh that is told to ignore protection.
func (c *Cloud) LaunchAhead(name, id string) (finish func()) {
	c.with(name, func(g *group) {
		successor := g.launch(time.Now())
		successor.activity.Cause = "An instance was launched in response to an instance refresh."
		g.find(id).outgoing = true
	})
	return func() { c.Interrupt(name, id) }
}
