package ec2

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

const (
	noCapacity = "InsufficientInstanceCapacity"

	maxToken, maxUserData, maxTags = 64, 16 << 10, 50
)

type launchedXML struct {
	IDs    []string `xml:"instanceIds>item"`
	Type   string   `xml:"instanceType"`
	Zone   string   `xml:"availabilityZone"`
	Subnet string   `xml:"subnetId"`
	Market string   `xml:"lifecycle"`
}

type launchErrorXML struct {
	Code    string `xml:"errorCode"`
	Message string `xml:"errorMessage"`
	Type    string `xml:"launchTemplateAndOverrides>overrides>instanceType"`
	Subnet  string `xml:"launchTemplateAndOverrides>overrides>subnetId"`
	Market  string `xml:"lifecycle"`
}

// fleet is what a client token stands for.
type fleet struct {
	parameters string
	began      time.Time
	made       []*instance
	reply      reply
	refused    *refusal
}

// order is a valid request for a fleet.
type order struct {
	Instance
	count     int
	offerings []Offering
}

func (c *Cloud) createFleet(form url.Values) (reply, *refusal) {
	o, refused := c.readOrder(form)
	if refused != nil {
		return reply{}, refused
	}
	token, parameters := form.Get("ClientToken"), form.Encode()
	switch f := c.fleets[token]; {
	case token == "", f == nil, c.quirks.TokenLife > 0 && time.Since(f.began) > c.quirks.TokenLife:
	case f.parameters != parameters:
		return reply{}, invalid("IdempotentParameterMismatch", "The client token %s was used with other parameters.", token)
	case len(f.made) == 0 && c.quirks.SoldOutRepeatLaunches:
	case len(f.made) > 0 && c.quirks.RepeatTellsOfTermination && !slices.ContainsFunc(f.made, (*instance).live):
		return reply{}, invalid("IdempotentInstanceTerminated", "The client token %s is that of a terminated instance.", token)
	default:
		return f.reply, f.refused
	}
	f := c.launch(o)
	f.parameters, c.fleets[token] = parameters, f
	return f.reply, f.refused
}

func (c *Cloud) readOrder(form url.Values) (o order, refused *refusal) {
	configs := structs(form, "LaunchTemplateConfigs")
	o.count, _ = strconv.Atoi(form.Get("TargetCapacitySpecification.TotalTargetCapacity"))
	market := form.Get("TargetCapacitySpecification.DefaultTargetCapacityType")
	switch {
	case form.Get("Type") != "instant", len(configs) != 1, o.count < 1, market != Spot && market != OnDemand:
		return o, invalid("InvalidParameterValue", "Only an instant fleet with one launch template, a capacity and a market is simulated.")
	case market == Spot && form.Get("SpotOptions.AllocationStrategy") != "price-capacity-optimized":
		return o, invalid("InvalidParameterValue", "Only the Spot strategy price-capacity-optimized is simulated.")
	case len(form.Get("ClientToken")) > maxToken:
		return o, invalid("InvalidParameterValue", "The client token is longer than %d characters.", maxToken)
	}
	template := func(field string) string { return configs[0].Get("LaunchTemplateSpecification." + field) }
	if _, refused = c.findVersion(template("LaunchTemplateName"), template("LaunchTemplateId"), template("Version")); refused != nil {
		return o, refused
	}
	userData, err := base64.StdEncoding.DecodeString(template("LaunchTemplateSpecificationUserData"))
	if err != nil || len(userData) > maxUserData {
		return o, invalid("InvalidUserData.Malformed", "Invalid user data: %s", template("LaunchTemplateSpecificationUserData"))
	}
	o.UserData, o.Tags = string(userData), map[string]string{}
	for _, tagged := range structs(form, "TagSpecification") {
		for _, tag := range structs(tagged, "Tag") {
			if tagged.Get("ResourceType") == "instance" {
				o.Tags[tag.Get("Key")] = tag.Get("Value")
			}
		}
	}
	if len(o.Tags) > maxTags {
		return o, invalid("TagLimitExceeded", "The maximum number of tags for a resource has been reached.")
	}
	overrides := structs(configs[0], "Overrides")
	if len(overrides) == 0 {
		overrides = []url.Values{{}}
	}
	for _, override := range overrides {
		o.offerings = append(o.offerings, Offering{cmp.Or(override.Get("InstanceType"), templateType), cmp.Or(override.Get("SubnetId"), defaultSubnet), market})
	}
	return o, nil
}

// launch takes all that it can from each offering in turn. Those that fell short are named even if others made up for them.
func (c *Cloud) launch(o order) *fleet {
	f := &fleet{began: time.Now()}
	f.reply = reply{FleetID: fmt.Sprintf("fleet-%08x", len(c.fleets)), Launched: &set[launchedXML]{}, Errors: &set[launchErrorXML]{}}
	var forced string
	if len(c.launchErrs) > 0 {
		forced, c.launchErrs = c.launchErrs[0], c.launchErrs[1:]
	}
	for _, o.Offering = range o.offerings {
		launched := launchedXML{Type: o.Type, Zone: zones[o.Subnet], Subnet: o.Subnet, Market: o.Market}
		for len(f.made) < o.count {
			if forced == "" && c.obstacle(o.Instance) == "" && c.quirks.FleetsDrawInstances && !c.draw(launchedInstances, 1) {
				forced = throttled.Code
			}
			if code := cmp.Or(forced, c.obstacle(o.Instance)); code != "" {
				message := fmt.Sprintf("Cannot launch a %s in %s.", o.Type, o.Subnet)
				f.reply.Errors.Items = append(f.reply.Errors.Items, launchErrorXML{code, message, o.Type, o.Subnet, o.Market})
				break
			}
			made := c.start(o.Instance)
			f.made, launched.IDs = append(f.made, made), append(launched.IDs, made.ID)
		}
		if len(launched.IDs) > 0 {
			f.reply.Launched.Items = append(f.reply.Launched.Items, launched)
		}
	}
	if len(f.made) == 0 && c.quirks.SoldOutIs500 && f.reply.Errors.Items[0].Code == noCapacity {
		f.refused = &refusal{http.StatusInternalServerError, noCapacity, "We currently do not have sufficient capacity."}
	}
	return f
}

// obstacle is the code of the error that a launch would meet, or "".
func (c *Cloud) obstacle(wanted Instance) string {
	switch left, limited := c.stock[wanted.Tags[GroupTag]]; {
	case instanceTypes[wanted.Type].CPUs == 0:
		return "InvalidFleetConfiguration"
	case zones[wanted.Subnet] == "":
		return "InvalidSubnetID.NotFound"
	case wanted.Market == Spot && c.spotQuota != simkit.Unlimited && c.spotInUse() >= c.spotQuota:
		return "MaxSpotInstanceCountExceeded"
	case limited && left == 0:
		return noCapacity
	}
	for match, left := range c.offerings {
		if left == 0 && match.matches(wanted.Offering) {
			return noCapacity
		}
	}
	return ""
}

func (c *Cloud) spotInUse() (count int) {
	for _, i := range c.instances {
		if i.live() && i.Market == Spot {
			count++
		}
	}
	return count
}

func (c *Cloud) start(wanted Instance) *instance {
	if group := wanted.Tags[GroupTag]; c.stock[group] > 0 {
		c.stock[group]--
	}
	for match, left := range c.offerings {
		if left > 0 && match.matches(wanted.Offering) {
			c.offerings[match]--
		}
	}
	made := c.add(wanted, c.bootTime)
	if made.doomed = len(c.doomed) > 0; made.doomed {
		reason := c.doomed[0]
		c.doomed = c.doomed[1:]
		time.AfterFunc(c.bootTime, func() { c.locked(func() { c.terminate(made, reason, c.deleteTime) }) })
	}
	return made
}
