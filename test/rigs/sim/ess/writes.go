package ess

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"
)

var (
	errNoGroup    = &apiError{http.StatusNotFound, "InvalidScalingGroupId.NotFound", "There is no such scaling group."}
	errNoInstance = &apiError{http.StatusNotFound, "InvalidInstanceId.NotFound", "The instance cannot be removed from this group."}
	errInProgress = refuse("ScalingActivityInProgress", "Another activity is under way.")
	errNoChange   = refuse("IncorrectCapacity.NoChange", "The capacity would stay as it is.")
)

// scalable returns the group of a request that starts an activity.
func (c *Cloud) scalable(p params) (*group, *apiError) {
	g := c.group(p.Get("ScalingGroupId"))
	switch {
	case g == nil:
		return nil, errNoGroup
	case !g.hasDesired && g.busy(), g.rebalancing != nil:
		return nil, errInProgress
	}
	return g, nil
}

func (c *Cloud) scale(p params) (body, *apiError) {
	g, failure := c.scalable(p)
	if failure != nil {
		return nil, failure
	}
	target, failure := c.target(g, p)
	if failure != nil {
		return nil, failure
	}
	current := len(g.live())
	if g.hasDesired {
		current = g.desired
	}
	switch {
	case target == current:
		return nil, errNoChange
	case max(target-current, current-target) > maxAdjustment:
		return nil, invalid("AdjustmentValue")
	case target > current && g.stock == 0 && c.options.RefuseSoldOut:
		return nil, refuse("ResourceNotAvailable.ECS", "The instance type is sold out.")
	}

	a := c.begin(g, p.Get("ActivityMetadata"))
	reply := body{"ScalingActivityId": a.id}
	g.desired, g.nextLaunch = target, time.Time{}
	if g.hasDesired && (p.Get("SyncActivity") != "true" || c.options.DeferLaunch) {
		reply["ActivityType"] = "CapacityChange"
	} else {
		c.resize(g, a, target)
	}
	if g.hasDesired && c.options.OmitActivityID {
		delete(reply, "ScalingActivityId")
	}
	return reply, nil
}

// target is the size that an adjustment leads to. The group's bounds apply silently.
func (c *Cloud) target(g *group, p params) (int, *apiError) {
	counts, live := g.census(), len(g.live())
	switch p.Get("AdjustmentType") {
	case "TotalCapacity":
		total, failure := p.number("AdjustmentValue", -1, 0, 2000)
		if failure == nil && c.options.NoChangeWhileDraining && counts[stateRemoving] > 0 && total == live+counts[stateRemoving] {
			failure = errNoChange
		}
		return g.clamp(total), failure
	case "QuantityChangeInCapacity":
		delta, failure := p.number("AdjustmentValue", -1001, -1000, 1000)
		base := live
		if g.hasDesired {
			if base = live - counts[statePending] - counts["Pending:Wait"]; c.options.DeltaOnDesired {
				base = g.desired
			}
		}
		return g.clamp(base + delta), failure
	}
	return 0, invalid("AdjustmentType")
}

func (c *Cloud) remove(p params) (body, *apiError) {
	g, failure := c.scalable(p)
	if failure != nil {
		return nil, failure
	}
	ids := p.list("InstanceId")
	if len(ids) == 0 || len(ids) > maxIDs {
		return nil, invalid("InstanceId")
	}
	if p.Has("DecreaseDesiredCapacity") && !g.hasDesired {
		// The reference does not say what it means here, so a client must not depend on its being ignored.
		return nil, invalid("DecreaseDesiredCapacity")
	}
	now := time.Now()
	var going []*instance
	repeats := 0
	for _, id := range ids {
		state, i := "", g.instance(id)
		if i != nil {
			state = i.state(now, now)
		}
		switch {
		case state == stateRemoving && c.options.RepeatedRemovalCounts:
			repeats++
		case state == "" || state == stateRemoving || state == stateProtected || state == statePending && c.options.KeepPending:
			if p.Get("IgnoreInvalidInstance") != "true" {
				return nil, errNoInstance
			}
		case !slices.Contains(going, i):
			going = append(going, i)
		}
	}
	switch {
	case len(going)+repeats == 0:
		return nil, errNoInstance
	case len(g.live())-len(going) < g.min:
		return nil, refuse("IncorrectCapacity.MinSize", "The group would fall below its minimum.")
	}

	a := c.begin(g, "")
	for _, i := range going {
		if g.recycles && p.Get("RemovePolicy") == "recycle" {
			i.forcedState = stateStopped
		} else {
			c.destroy(g, a, i, c.deleteTime)
		}
	}
	if len(going)+repeats < len(ids) {
		a.errorCode = errNoInstance.code
	}
	if p.Get("DecreaseDesiredCapacity") != "false" {
		g.desired = g.clamp(g.desired - len(going) - repeats)
	}
	return body{"ScalingActivityId": a.id}, nil
}

func (c *Cloud) modify(p params) (body, *apiError) {
	g := c.group(p.Get("ScalingGroupId"))
	if g == nil {
		return nil, errNoGroup
	}
	if p.Has("DesiredCapacity") {
		desired, failure := p.number("DesiredCapacity", -1, g.min, g.max)
		if failure != nil {
			return nil, failure
		}
		// Naming a desired capacity switches the mode on, for good.
		g.desired, g.hasDesired = desired, true
	}
	return body{}, nil
}

func (c *Cloud) setProcesses(p params) (body, *apiError) {
	g := c.group(p.Get("ScalingGroupId"))
	if g == nil {
		return nil, errNoGroup
	}
	for _, process := range p.list("Process") {
		g.suspend(process, p.Get("Action") == "SuspendProcesses")
	}
	return body{}, nil
}

func (c *Cloud) setTags(p params) (body, *apiError) {
	g := c.group(cmp.Or(p.list("ResourceId")...))
	switch {
	case p.Get("ResourceType") != "scalinggroup":
		return nil, invalid("ResourceType")
	case g == nil:
		return nil, errNoGroup
	}
	for n := 1; p.Has("Tag." + strconv.Itoa(n) + ".Key"); n++ {
		g.tags[p.Get("Tag."+strconv.Itoa(n)+".Key")] = p.Get("Tag." + strconv.Itoa(n) + ".Value")
	}
	for _, key := range p.list("TagKey") {
		delete(g.tags, key)
	}
	return body{}, nil
}
