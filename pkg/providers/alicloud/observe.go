package alicloud

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aliyun/alibaba-cloud-sdk-go/services/ess"

	"github.com/scaler/scaler/pkg/providers"
)

// desiredRef follows a step that has no activity of its own: ESS launches towards the desired capacity by itself.
const desiredRef = "desired-capacity"

// Observe implements [providers.Provider].
func (p *provider) Observe(ctx context.Context, group providers.Group, following []providers.Followed) (providers.Observation, error) {
	g, err := p.read(ctx, group)
	if err != nil {
		return providers.Observation{}, err
	}
	instances, err := p.members(ctx, g.ScalingGroupId)
	if err != nil {
		return providers.Observation{}, err
	}
	steps, activities, err := p.trace(ctx, g, instances, following)
	if err != nil {
		return providers.Observation{}, err
	}

	seen := providers.Observation{Bounds: &providers.Bounds{Min: g.MinSize, Max: g.MaxSize}, Revision: g.revision(), Details: g.details()}
	if strings.HasSuffix(g.ScalingPolicy, "recycle") {
		seen.Warnings = []string{"scaling group " + g.ScalingGroupId + " has the policy " + g.ScalingPolicy +
			", but scaler releases the instances that it removes. Those that are stopped already are no nodes until ESS starts them again"}
	}
	listed, ahead := 0, 0
	for _, instance := range instances {
		node := p.node(instance, steps[instance.ScalingActivityId])
		if seen.Nodes = append(seen.Nodes, node); node.State == providers.Removing {
			ahead--
			continue
		}
		listed++
		if activity, found := activities[instance.ScalingActivityId]; found && node.Step == "" && running(activity) {
			ahead++
		}
	}
	for _, activity := range activities {
		ahead += outlived(activity, instances)
	}
	if listed != g.live() {
		// What changed between the two reads must not pass for a machine that is owed, or for somebody else's.
		if g, err = p.describe(ctx, g.ScalingGroupId); err != nil {
			return providers.Observation{}, err
		}
	}
	expected := g.size()
	var leftToESS []providers.GrowStep
	for _, followed := range following {
		step := firstPart(followed.Step)
		activity, found := activities[followed.Ref]
		ending := providers.Ending{Key: step.Key, Made: made(activity)}
		switch {
		case followed.Ref == desiredRef:
			leftToESS = append(leftToESS, followed.Step)
			continue
		case !found:
			continue
		case running(activity):
			// Without a desired capacity, nothing else shows the instances that it has yet to create.
			if !g.EnableDesiredCapacity {
				expected = max(expected, min(step.Total, g.MaxSize))
			}
			continue
		case failed(activity):
			ending.Err = failureOf(activity)
		case ending.Made < step.Count && step.Total > g.MaxSize:
			ending.Err = g.overMax(step.Total)
		case ending.Made < step.Count && g.EnableDesiredCapacity:
			leftToESS = append(leftToESS, followed.Step)
			continue
		case step != followed.Step:
			ending = partDelivered(step)
		}
		seen.Ended = append(seen.Ended, ending)
	}
	seen.Undelivered = max(expected-listed, 0)
	if g.EnableDesiredCapacity {
		// The counters are of the same moment as the desired capacity. The list may lag.
		seen.Ahead = max(min(listed, g.live())-g.DesiredCapacity, 0)
	} else {
		// Only when somebody else's activity ends is it known whether its instances add to the group or replace others.
		seen.Ahead = max(min(ahead, listed-g.MinSize), 0)
	}
	for i, step := range leftToESS {
		if leftToESS[i] = firstPart(step); leftToESS[i] != step && g.live() >= leftToESS[i].Total {
			seen.Ended = append(seen.Ended, partDelivered(leftToESS[i]))
		}
	}

	ended, err := p.stalled(ctx, g, leftToESS)
	if err != nil {
		return providers.Observation{}, err
	}
	seen.Ended = append(seen.Ended, ended...)
	return seen, nil
}

func partDelivered(part providers.GrowStep) providers.Ending {
	return providers.Ending{Key: part.Key, Made: part.Count, Err: providers.Errorf(providers.Busy, "ESS adds %d instances at a time", maxAdjustment)}
}

// trace returns the step behind each instance's activity, and the activities of the followed steps that still lack
// instances. It makes no request if there is nothing new to learn, and leaves what one has no room for to later lists.
func (p *provider) trace(ctx context.Context, g *scalingGroup, instances []ess.ScalingInstance, following []providers.Followed) (map[string]string, map[string]ess.ScalingActivity, error) {
	remembered, steps, shown := p.memories.of(g.ScalingGroupId).steps, map[string]string{}, map[string]int{}
	for _, instance := range instances {
		shown[instance.ScalingActivityId]++
		if step, known := remembered[instance.ScalingActivityId]; known {
			steps[instance.ScalingActivityId] = step
		}
	}
	var wanted []string
	for _, followed := range following {
		if followed.Ref == desiredRef {
			continue
		}
		if steps[followed.Ref] = followed.Step.Key; shown[followed.Ref] < followed.Step.Count {
			wanted = append(wanted, followed.Ref)
		}
	}
	born := map[string]time.Time{}
	var unknown []string
	for _, instance := range instances {
		activity := instance.ScalingActivityId
		if _, known := steps[activity]; !known && activity != "" {
			if _, met := born[activity]; !met {
				born[activity], unknown = parseTime(instance.CreatedTime, instance.CreationTime), append(unknown, activity)
			}
		}
	}
	slices.SortStableFunc(unknown, func(a, b string) int { return born[b].Compare(born[a]) })
	unknown = unknown[:min(len(unknown), max(maxIDs-len(wanted), 0))]

	activities, err := p.activities(ctx, append(wanted, unknown...))
	if err != nil {
		return nil, nil, err
	}
	for _, id := range unknown {
		// A new activity may not be listed yet. An old one has left the history for good.
		switch activity, found := activities[id]; {
		case found && !g.EnableDesiredCapacity && (foreign(activity) || outlived(activity, instances) > 0):
			// It is read again until a list shows its end.
		case found, time.Since(born[id]) > time.Hour:
			steps[id] = stepOf(activity)
		}
	}
	p.memories.update(g.ScalingGroupId, func(m *memory) { m.steps = steps })
	return steps, activities, nil
}

// stalled ends the steps that are left to ESS, once its own launches have failed.
func (p *provider) stalled(ctx context.Context, g *scalingGroup, steps []providers.GrowStep) ([]providers.Ending, error) {
	if !slices.ContainsFunc(steps, func(s providers.GrowStep) bool { return g.live() < s.Total }) {
		return nil, nil
	}
	recent, err := p.recentActivities(ctx, g.ScalingGroupId)
	cause := lastFailure(recent)
	if err != nil || cause == nil {
		return nil, err
	}
	// A launch may have succeeded since the group was read.
	if g, err = p.describe(ctx, g.ScalingGroupId); err != nil {
		return nil, err
	}
	var ended []providers.Ending
	for _, step := range steps {
		if missing := step.Total - g.live(); missing > 0 {
			ended = append(ended, providers.Ending{Key: step.Key, Made: max(step.Count-missing, 0), Err: cause})
		}
	}
	return ended, nil
}

// revision names what new instances are made from.
func (g *scalingGroup) revision() string {
	if g.LaunchTemplateId != "" {
		return g.LaunchTemplateId + ":" + g.LaunchTemplateVersion
	}
	return g.ActiveScalingConfigurationId
}

func (g *scalingGroup) details() map[string]string {
	details := map[string]string{
		"scalingGroupID":     g.ScalingGroupId,
		"scalingGroupName":   g.ScalingGroupName,
		"lifecycleState":     g.LifecycleState,
		"hasDesiredCapacity": strconv.FormatBool(g.EnableDesiredCapacity),
	}
	if processes := g.SuspendedProcesses.SuspendedProcess; len(processes) > 0 {
		details["suspendedProcesses"] = strings.Join(processes, ",")
	}
	if g.StoppedCapacity > 0 {
		details["stoppedInstances"] = strconv.Itoa(g.StoppedCapacity)
	}
	if g.SystemSuspended {
		details["systemSuspended"] = "true"
	}
	return details
}
