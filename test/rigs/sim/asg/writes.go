package asg

import (
	"maps"
	"net/url"
	"strconv"
)

const (
	maxTags      = 50
	maxTagValue  = 256
	maxProtected = 50
)

func setDesiredCapacity(g *group, form url.Values) (result, *refusal) {
	desired, err := strconv.Atoi(form.Get("DesiredCapacity"))
	switch {
	case err != nil:
		return result{}, invalid("DesiredCapacity must be a number")
	case desired > g.max:
		return result{}, invalid("New SetDesiredCapacity value %d is above max value %d for the AutoScalingGroup.", desired, g.max)
	case desired < g.min:
		return result{}, invalid("New SetDesiredCapacity value %d is below min value %d for the AutoScalingGroup.", desired, g.min)
	}
	g.desired = desired
	return result{}, nil
}

func (c *Cloud) terminateInstance(form url.Values) (result, *refusal) {
	decrement, err := strconv.ParseBool(form.Get("ShouldDecrementDesiredCapacity"))
	if err != nil {
		return result{}, invalid("ShouldDecrementDesiredCapacity is required")
	}
	id := form.Get("InstanceId")
	for _, g := range c.groups {
		g.advance()
		i := g.find(id)
		switch {
		case i == nil:
			continue
		case i.state == warmed:
			return result{}, invalid("The instance %s is in a warm pool.", id)
		case decrement && g.desired <= g.min:
			return result{}, invalid("Currently, desiredSize equals minSize (%d). Terminating instance without replacement will violate group's min size constraint.", g.min)
		case decrement:
			g.desired--
		}
		g.terminate(i)
		began := *i.activity
		g.advance()
		return result{Activity: &began}, nil
	}
	return result{}, invalid("Instance Id not found - No managed instance found for instance ID: %s", id)
}

func setInstanceProtection(g *group, form url.Values) (result, *refusal) {
	ids := members(form, "InstanceIds", "")
	if len(ids) == 0 || len(ids) > maxProtected {
		return result{}, invalid("InstanceIds must have from 1 to %d members", maxProtected)
	}
	for _, id := range ids {
		if i := g.find(id); i == nil || i.state != inService && i.state != standby {
			return result{}, invalid("The instance %s is not in InService or EnteringStandby or Standby.", id)
		}
	}
	for _, id := range ids {
		g.find(id).protected = form.Get("ProtectedFromScaleIn") == "true"
	}
	return result{}, nil
}

func updateGroup(g *group, form url.Values) (result, *refusal) {
	const simulated = "NewInstancesProtectedFromScaleIn"
	for key := range form {
		if key != simulated && key != "Action" && key != "Version" && key != "AutoScalingGroupName" {
			return result{}, invalid("%s is not simulated", key)
		}
	}
	if form.Has(simulated) {
		g.bornProtected = form.Get(simulated) == "true"
	}
	return result{}, nil
}

func suspend(suspended bool) groupAction {
	return func(g *group, form url.Values) (result, *refusal) {
		processes := members(form, "ScalingProcesses", "")
		if len(processes) == 0 {
			processes = []string{launchProcess, terminateProcess}
		}
		for _, process := range processes {
			g.suspended[process] = suspended
		}
		return result{}, nil
	}
}

func setTags(g *group, form url.Values) (result, *refusal) {
	tags := maps.Clone(g.tags)
	for at, key := range members(form, "Tags", ".Key") {
		member := "Tags.member." + strconv.Itoa(at+1)
		tags[key] = form.Get(member + ".Value")
		if len(tags[key]) > maxTagValue || form.Get(member+".ResourceType") != "auto-scaling-group" || !form.Has(member+".PropagateAtLaunch") {
			return result{}, invalid("The tag %s is incomplete or too long.", key)
		}
	}
	if len(tags) > maxTags {
		return result{}, &refusal{status: 400, Code: "LimitExceeded", Message: "The group has too many tags."}
	}
	g.tags = tags
	return result{}, nil
}

func deleteTags(g *group, form url.Values) (result, *refusal) {
	for _, key := range members(form, "Tags", ".Key") {
		delete(g.tags, key)
	}
	return result{}, nil
}
