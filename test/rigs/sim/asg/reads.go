package asg

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"time"
)

type activity struct {
	ID          string    `xml:"ActivityId"`
	Group       string    `xml:"AutoScalingGroupName"`
	Began       time.Time `xml:"StartTime"`
	Description string
	Cause       string
	Status      string `xml:"StatusCode"`
	Message     string `xml:"StatusMessage,omitempty"`
}

type instanceXML struct {
	ID                   string `xml:"InstanceId"`
	AvailabilityZone     string
	InstanceType         string
	LifecycleState       string
	HealthStatus         string
	ProtectedFromScaleIn bool
}

type templateXML struct {
	ID      string `xml:"LaunchTemplateId"`
	Version string
}

type mixedXML struct {
	Template  *templateXML `xml:"LaunchTemplate>LaunchTemplateSpecification"`
	Overrides []Override   `xml:"LaunchTemplate>Overrides>member"`
}

type tagXML struct{ Key, Value string }

type processXML struct{ ProcessName string }

type groupXML struct {
	AutoScalingGroupName              string
	MinSize, MaxSize, DesiredCapacity int
	NewInstancesProtectedFromScaleIn  bool
	LaunchConfigurationName           string `xml:",omitempty"`
	LaunchTemplate                    *templateXML
	MixedInstancesPolicy              *mixedXML
	WarmPoolSize                      int           `xml:",omitempty"`
	Zones                             []string      `xml:"AvailabilityZones>member"`
	Instances                         []instanceXML `xml:"Instances>member"`
	Suspended                         []processXML  `xml:"SuspendedProcesses>member"`
	Tags                              []tagXML      `xml:"Tags>member"`
}

// view is a group as reads showed it at one time.
type view struct {
	at         time.Time
	group      groupXML
	activities []activity
}

func (g *group) describe(now time.Time) groupXML {
	x := groupXML{
		AutoScalingGroupName: g.name, MinSize: g.min, MaxSize: g.max, DesiredCapacity: g.desired,
		NewInstancesProtectedFromScaleIn: g.bornProtected, Zones: []string{zone},
	}
	switch template := (&templateXML{g.source.TemplateID, g.source.Version}); {
	case g.source.Configuration != "":
		x.LaunchConfigurationName = g.source.Configuration
	case len(g.source.Overrides) > 0:
		x.MixedInstancesPolicy = &mixedXML{template, g.source.Overrides}
	default:
		x.LaunchTemplate = template
	}
	for _, i := range g.instances {
		if i.state == warmed {
			x.WarmPoolSize++
		}
		// The lifecycle states of a member include the warm pool's, so a client must expect them here.
		if !now.Before(i.listed) {
			x.Instances = append(x.Instances, instanceXML{i.id, zone, instanceType, i.state, cmp.Or(i.health, "Healthy"), i.protected})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(g.tags)) {
		x.Tags = append(x.Tags, tagXML{key, g.tags[key]})
	}
	for process, suspended := range g.suspended {
		if suspended {
			x.Suspended = append(x.Suspended, processXML{process})
		}
	}
	return x
}

// listActivities puts the running ones first, and otherwise the newest.
func (g *group) listActivities() []activity {
	var running, ended []activity
	for _, a := range slices.Backward(g.activities) {
		if a.Status == inProgress {
			running = append(running, *a)
		} else {
			ended = append(ended, *a)
		}
	}
	return append(running, ended...)
}

// remember keeps the views that lagging reads have yet to show. The first is the one that they show now.
func (g *group) remember(now time.Time) {
	if g.cloud.readLag == 0 {
		return
	}
	g.views = append(g.views, view{now, g.describe(now), g.listActivities()})
	for len(g.views) > 1 && now.Sub(g.views[1].at) >= g.cloud.readLag {
		g.views = g.views[1:]
	}
}

// paging reads MaxRecords and NextToken.
func paging(form url.Values, usual int) (size, from int, refused *refusal) {
	size = usual
	var err error
	if form.Has("MaxRecords") {
		if size, err = strconv.Atoi(form.Get("MaxRecords")); err != nil || size < 1 || size > 100 {
			return 0, 0, invalid("MaxRecords must be from 1 to 100")
		}
	}
	if form.Has("NextToken") {
		if from, err = strconv.Atoi(form.Get("NextToken")); err != nil || from < 0 {
			return 0, 0, &refusal{status: 400, Code: "InvalidNextToken", Message: "The token is invalid."}
		}
	}
	return size, from, nil
}

func (c *Cloud) describeGroups(form url.Values) (result, *refusal) {
	size, from, refused := paging(form, 50)
	if refused != nil {
		return result{}, refused
	}
	names := members(form, "AutoScalingGroupNames", "")
	if len(names) > size {
		return result{}, invalid("The number of group names that have been passed in is larger than MaxRecords")
	}
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(c.groups))
	}
	var groups []groupXML
	largest := 0
	for _, name := range names {
		if g := c.groups[name]; g != nil {
			if g.advance(); len(g.views) > 0 {
				groups = append(groups, g.views[0].group)
			} else {
				groups = append(groups, g.describe(time.Now()))
			}
			largest = max(largest, len(groups[len(groups)-1].Instances))
		}
	}
	// A token counts empty pages in millions, and groups below that.
	const perEmptyPage = 1_000_000
	if emptied := from / perEmptyPage; from%perEmptyPage == 0 && (emptied+1)*c.pageSize < largest {
		return result{Groups: &groupsXML{}, NextToken: strconv.Itoa(from + perEmptyPage)}, nil
	}
	listed, next := page(groups, from%perEmptyPage, size)
	return result{Groups: &groupsXML{listed}, NextToken: next}, nil
}

func describeActivities(g *group, form url.Values) (result, *refusal) {
	size, from, refused := paging(form, 100)
	if refused != nil {
		return result{}, refused
	}
	activities := g.listActivities()
	if len(g.views) > 0 {
		activities = g.views[0].activities
	}
	listed, next := page(activities, from, size)
	return result{Activities: &activitiesXML{listed}, NextToken: next}, nil
}

func page[T any](all []T, from, size int) (listed []T, next string) {
	if from+size < len(all) {
		return all[from : from+size], strconv.Itoa(from + size)
	}
	return all[min(from, len(all)):], ""
}
