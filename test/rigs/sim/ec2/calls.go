package ec2

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	userTerminated = "Client.UserInitiatedShutdown"

	maxFilterValues, maxTerminated = 200, 1000
)

type reservationXML struct {
	Instances []instanceXML `xml:"instancesSet>item"`
}

type instanceXML struct {
	ID        string     `xml:"instanceId"`
	State     string     `xml:"instanceState>name"`
	Reason    *reasonXML `xml:"stateReason"`
	Type      string     `xml:"instanceType"`
	Lifecycle string     `xml:"instanceLifecycle,omitempty"`
	Zone      string     `xml:"placement>availabilityZone"`
	Launched  string     `xml:"launchTime"`
	Private   string     `xml:"privateIpAddress,omitempty"`
	Public    string     `xml:"ipAddress,omitempty"`
	Tags      []tagXML   `xml:"tagSet>item"`
}

type reasonXML struct {
	Code    string `xml:"code"`
	Message string `xml:"message"`
}

type tagXML struct {
	Key   string `xml:"key"`
	Value string `xml:"value"`
}

type terminatingXML struct {
	ID    string `xml:"instanceId"`
	State string `xml:"currentState>name"`
}

func (i *instance) describe(now time.Time) instanceXML {
	described := instanceXML{ID: i.ID, State: i.state(now), Type: i.Type, Zone: zones[i.Subnet], Launched: i.launched.UTC().Format(time.RFC3339)}
	if i.Market == Spot {
		described.Lifecycle = Spot
	}
	if i.live() {
		described.Private, described.Public = fmt.Sprintf("10.0.%d.%d", i.serial>>8&255, i.serial&255), fmt.Sprint("203.0.113.", i.serial&255)
	} else {
		described.Reason = &reasonXML{i.reason, i.reason + ": the instance was terminated"}
	}
	for _, key := range slices.Sorted(maps.Keys(i.Tags)) {
		described.Tags = append(described.Tags, tagXML{key, i.Tags[key]})
	}
	return described
}

// describeInstances pages by a cursor, which is the serial number of the last instance shown.
func (c *Cloud) describeInstances(form url.Values) (reply, *refusal) {
	filters := map[string][]string{}
	for _, filter := range structs(form, "Filter") {
		name, values := filter.Get("Name"), texts(filter, "Value")
		if filters[name] = values; name != "instance-id" && !strings.HasPrefix(name, "tag:") {
			return reply{}, invalid("InvalidParameterValue", "The filter '%s' is not simulated", name)
		} else if len(values) > maxFilterValues {
			return reply{}, invalid("FilterLimitExceeded", "The maximum number of filter values specified on a single call is %d", maxFilterValues)
		}
	}
	after, err := strconv.Atoi(cmp.Or(form.Get("NextToken"), "0"))
	if err != nil || after < 0 || after > len(c.instances) {
		return reply{}, invalid("InvalidPaginationToken", "The pagination token is not valid.")
	}
	asked, _ := strconv.Atoi(form.Get("MaxResults"))
	now, page := time.Now(), reply{Reservations: &set[reservationXML]{}}
	for _, i := range c.instances[after:] {
		if now.Before(i.listed) || !i.passes(filters) {
			continue
		}
		if len(page.Reservations.Items) == min(cmp.Or(asked, c.pageSize), c.pageSize) {
			page.NextToken = strconv.Itoa(after)
			break
		}
		after, page.Reservations.Items = i.serial, append(page.Reservations.Items, reservationXML{[]instanceXML{i.describe(now)}})
	}
	return page, nil
}

func (i *instance) passes(filters map[string][]string) bool {
	for name, values := range filters {
		value, has := i.ID, true
		if key, isTag := strings.CutPrefix(name, "tag:"); isTag {
			value, has = i.Tags[key]
		}
		if !has || !slices.Contains(values, value) {
			return false
		}
	}
	return true
}

// terminateInstances does nothing if an id is unknown. A protected instance saves those in its zone.
func (c *Cloud) terminateInstances(form url.Values) (reply, *refusal) {
	ids, now := texts(form, "InstanceId"), time.Now()
	if len(ids) == 0 || len(ids) > maxTerminated {
		return reply{}, invalid("InvalidParameterCombination", "Name 1 to %d instances.", maxTerminated)
	}
	var refused *refusal
	saved := map[string]bool{}
	for _, id := range ids {
		switch i := c.byID[id]; {
		case i == nil || now.Before(i.listed):
			return reply{}, invalid("InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", id)
		case i.Protected && i.live():
			saved[zones[i.Subnet]] = true
			refused = invalid("OperationNotPermitted", "The instance '%s' may not be terminated. Modify its 'disableApiTermination' instance attribute and try again.", id)
		}
	}
	if !c.draw(terminatedInstances, len(ids)) {
		return reply{}, throttled
	}
	answer := reply{Terminating: &set[terminatingXML]{}}
	for _, id := range ids {
		if i := c.byID[id]; !saved[zones[i.Subnet]] {
			c.terminate(i, userTerminated, c.deleteTime)
			answer.Terminating.Items = append(answer.Terminating.Items, terminatingXML{id, i.state(now)})
		}
	}
	return answer, refused
}
