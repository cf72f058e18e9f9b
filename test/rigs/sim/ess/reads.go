package ess

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

const (
	maxIDs = 20
	// minutes is the layout of most of ESS's times.
	minutes = "2006-01-02T15:04Z"
)

func (c *Cloud) describeGroups(p params) (body, *apiError) {
	ids := p.list("ScalingGroupId")
	if len(ids) > maxIDs {
		return nil, invalid("ScalingGroupId")
	}
	groups := slices.DeleteFunc(slices.Clone(c.groups), func(g *group) bool {
		return p.Get("RegionId") != Region || len(ids) > 0 && !slices.Contains(ids, g.id)
	})
	return paged(p, "ScalingGroup", "ScalingGroups", groups, maxPage, c.showGroup)
}

func (c *Cloud) showGroup(g *group) body {
	counts := g.census()
	total := len(g.live()) + counts[stateRemoving]
	if c.options.TotalsOmitTransit {
		total -= counts[statePending] + counts[stateRemoving]
	}
	shown := body{
		"ScalingGroupId": g.id, "ScalingGroupName": g.name, "RegionId": Region, "LifecycleState": "Active",
		"MinSize": g.min, "MaxSize": g.max, "EnableDesiredCapacity": g.hasDesired, "Weighted": g.source.Weighted,
		"TotalCapacity": total, "TotalInstanceCount": total,
		"ActiveCapacity": counts[stateInService], "ProtectedCapacity": counts[stateProtected],
		"PendingCapacity": counts[statePending], "PendingWaitCapacity": counts["Pending:Wait"], "InitCapacity": 0,
		"RemovingCapacity": counts[stateRemoving], "RemovingWaitCapacity": 0,
		"StandbyCapacity": counts["Standby"], "StoppedCapacity": counts[stateStopped],
		"SuspendedProcesses": body{"SuspendedProcess": append([]string{}, g.suspended...)},
		"Tags":               showTags(g.tags, "TagKey", "TagValue"),
	}
	if shown["ScalingPolicy"] = "release"; g.recycles {
		shown["ScalingPolicy"] = "recycle"
	}
	if g.hasDesired {
		shown["DesiredCapacity"] = g.desired
	}
	if version := g.source.LaunchTemplateVersion; version != "" {
		shown["LaunchTemplateId"], shown["LaunchTemplateVersion"] = "lt-"+g.name, version
		shown["LaunchTemplateOverrides"] = body{"LaunchTemplateOverride": []body{{"InstanceType": g.source.InstanceType}}}
	} else {
		shown["ActiveScalingConfigurationId"] = g.configurationID
	}
	return shown
}

func showTags(tags map[string]string, keyField, valueField string) body {
	shown := []body{}
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		shown = append(shown, body{keyField: key, valueField: tags[key]})
	}
	return body{"Tag": shown}
}

func (c *Cloud) describeInstances(p params) (body, *apiError) {
	ids := p.list("InstanceId")
	if len(ids) > maxIDs {
		return nil, invalid("InstanceId")
	}
	now := time.Now()
	asOf := now
	if c.options.LagRemovals {
		asOf = now.Add(-c.lag)
	}
	var listed []*instance
	if g := c.group(p.Get("ScalingGroupId")); g != nil && p.Get("RegionId") == Region {
		listed = slices.DeleteFunc(slices.Clone(g.instances), func(i *instance) bool {
			return !reached(i.born, now.Add(-c.lag)) || i.state(now, asOf) == "" || len(ids) > 0 && !slices.Contains(ids, i.id)
		})
	}
	return paged(p, "ScalingInstance", "ScalingInstances", listed, c.pageSize, func(i *instance) body {
		health := "Healthy"
		if i.unhealthy {
			health = "Unhealthy"
		}
		return body{
			"InstanceId": i.id, "ScalingGroupId": i.activity.groupID, "ScalingActivityId": i.activity.id,
			"ScalingConfigurationId": i.configurationID, "InstanceType": i.instanceType, "ZoneId": Region + "-h",
			"PrivateIpAddress": fmt.Sprintf("10.%d.%d.%d", byte(i.number>>16), byte(i.number>>8), byte(i.number)),
			"LifecycleState":   i.state(now, asOf), "HealthStatus": health, "CreationType": "AutoCreated", "Entrusted": true,
			"CreatedTime": i.born.UTC().Format(time.RFC3339), "CreationTime": i.born.UTC().Format(minutes),
		}
	})
}

func (c *Cloud) describeActivities(p params) (body, *apiError) {
	ids := p.list("ScalingActivityId")
	if len(ids) > maxIDs || (len(ids) > 0) == p.Has("ScalingGroupId") {
		return nil, invalid("ScalingActivityId")
	}
	var listed []*activity
	if g := c.group(p.Get("ScalingGroupId")); g != nil {
		listed = slices.Clone(g.activities)
	}
	for _, id := range ids {
		if a := c.activities[id]; a != nil {
			listed = append(listed, a)
		}
	}
	now := time.Now()
	listed = slices.DeleteFunc(listed, func(a *activity) bool { return p.Has("StatusCode") && a.status(now) != p.Get("StatusCode") })
	if !c.options.OldestActivityFirst {
		slices.Reverse(listed)
	}
	return paged(p, "ScalingActivity", "ScalingActivities", listed, maxPage, func(a *activity) body {
		shown := body{
			"ScalingActivityId": a.id, "ScalingGroupId": a.groupID, "StatusCode": a.status(now), "ActivityMetadata": a.metadata,
			"StartTime": a.started.UTC().Format(minutes),
		}
		if a.status(now) != "InProgress" {
			shown["CreatedCapacity"], shown["CreatedInstances"] = len(a.created), body{"CreatedInstance": idsOf(a.created)}
			shown["DestroyedCapacity"], shown["DestroyedInstances"] = len(a.destroyed), body{"DestroyedInstance": idsOf(a.destroyed)}
			shown["StartedCapacity"], shown["StartedInstances"] = len(a.restarted), body{"StartedInstance": idsOf(a.restarted)}
			shown["ErrorCode"] = a.errorCode
		}
		return shown
	})
}

func idsOf(instances []*instance) []string {
	ids := []string{}
	for _, i := range instances {
		ids = append(ids, i.id)
	}
	return ids
}

func (c *Cloud) describeConfigurations(p params) (body, *apiError) {
	ids := p.list("ScalingConfigurationId")
	owners := slices.DeleteFunc(slices.Clone(c.groups), func(g *group) bool {
		return p.Has("ScalingGroupId") && g.id != p.Get("ScalingGroupId") || len(ids) > 0 && !slices.Contains(ids, g.configurationID)
	})
	return paged(p, "ScalingConfiguration", "ScalingConfigurations", owners, maxPage, func(g *group) body {
		return body{
			"ScalingConfigurationId": g.configurationID, "ScalingGroupId": g.id, "LifecycleState": "Active", "UserData": userData,
			"InstanceType": g.source.InstanceType, "InstanceTypes": body{"InstanceType": []string{g.source.InstanceType}},
			"Tags": showTags(g.source.Tags, "Key", "Value"),
		}
	})
}

var instanceTypes = map[string]body{
	"ecs.g6.large":          {"CpuCoreCount": 2, "MemorySize": 8.0, "GPUAmount": 0, "GPUSpec": "", "CpuArchitecture": "X86"},
	"ecs.g8y.small":         {"CpuCoreCount": 1, "MemorySize": 4.0, "GPUAmount": 0, "GPUSpec": "", "CpuArchitecture": "ARM"},
	"ecs.gn5i-c2g1.large":   {"CpuCoreCount": 2, "MemorySize": 8.0, "GPUAmount": 1, "GPUSpec": "NVIDIA P4", "CpuArchitecture": "X86"},
	"ecs.gn6v-c8g1.2xlarge": {"CpuCoreCount": 8, "MemorySize": 32.0, "GPUAmount": 1, "GPUSpec": "NVIDIA V100", "CpuArchitecture": "X86"},
}

func (c *Cloud) describeInstanceTypes(p params) (body, *apiError) {
	shown := []body{}
	for _, id := range p.list("InstanceTypes") {
		if known := maps.Clone(instanceTypes[id]); known != nil {
			known["InstanceTypeId"] = id
			shown = append(shown, known)
		}
	}
	return body{"InstanceTypes": body{"InstanceType": shown}}, nil
}
