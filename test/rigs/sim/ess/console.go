package ess

import (
	"slices"
	"time"
)

// Source is what a group makes its instances from.
type Source struct {
	InstanceType string
	Tags         map[string]string
	// LaunchTemplateVersion, if set, makes it a launch template with InstanceType as its override.
	LaunchTemplateVersion string
	// Weighted makes the group say that it counts capacity by weight.
	Weighted bool
}

// SetSource gives a group a new active scaling configuration or launch template.
func (c *Cloud) SetSource(name string, source Source) {
	c.with(name, func(g *group) { g.source, g.configurationID = source, c.newID("asc") })
}

// SetState puts an instance in a lifecycle state such as Standby. The empty state returns it to service.
func (c *Cloud) SetState(name, id, state string) {
	c.withInstance(name, id, func(_ *group, i *instance) { i.forcedState = state })
}

// SetHealthy sets an instance's health. The simulator does not replace an unhealthy one.
func (c *Cloud) SetHealthy(name, id string, healthy bool) {
	c.withInstance(name, id, func(_ *group, i *instance) { i.unhealthy = !healthy })
}

// Finish ends the boots and deletes that are under way in a group.
func (c *Cloud) Finish(name string) {
	c.with(name, func(g *group) {
		now := time.Now()
		for _, i := range g.instances {
			if i.ready.After(now) {
				i.ready = now
			}
			if i.gone.After(now) {
				i.gone = now
			}
		}
	})
}

// Desired returns a group's desired capacity, or its size if it has none.
func (c *Cloud) Desired(name string) (desired int) {
	c.with(name, func(g *group) {
		if desired = len(g.live()); g.hasDesired {
			desired = g.desired
		}
	})
	return desired
}

// SuspendScaleOut suspends or resumes a group's launches as an operator would.
func (c *Cloud) SuspendScaleOut(name string, suspended bool) {
	c.with(name, func(g *group) { g.suspend(scaleOut, suspended) })
}

// ScaleOutSuspended tells whether a group's launches are suspended.
func (c *Cloud) ScaleOutSuspended(name string) (suspended bool) {
	c.with(name, func(g *group) { suspended = slices.Contains(g.suspended, scaleOut) })
	return suspended
}

// Refuse answers the next request for an action that would be carried out with this error instead.
func (c *Cloud) Refuse(action string, status int, code string) {
	c.change(func() { c.refusals[action] = append(c.refusals[action], &apiError{status, code, "Refused."}) })
}

// Mismatches counts the requests that reused a token with other parameters.
func (c *Cloud) Mismatches() (count int) {
	c.change(func() { count = c.mismatches })
	return count
}

// IssueSession returns a temporary access key that the cloud accepts until it expires.
func (c *Cloud) IssueSession(expires time.Time) (id, secret, token string) {
	c.change(func() {
		id, secret, token = "STS."+c.newID("key"), c.newID("secret"), c.newID("token")+"+/="
		c.keys[id] = accessKey{secret: secret, token: token, expires: expires}
	})
	return id, secret, token
}
