package aws

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

// Observe implements [providers.Provider]. It changes nothing.
func (p *provider) Observe(ctx context.Context, group providers.Group, following []providers.Followed) (providers.Observation, error) {
	g, err := p.read(ctx, group)
	if err != nil {
		return providers.Observation{}, err
	}
	standby := g.count(instance.standby)
	seen := providers.Observation{
		Undelivered: max(g.desired()-g.count(instance.counted), 0),
		Ahead:       max(g.count(instance.counted)-g.desired(), 0),
		Warnings:    g.protectionWarnings(),
		Bounds:      &providers.Bounds{Min: int(*g.MinSize), Max: int(*g.MaxSize) + standby},
		Revision:    g.revision(),
		Details:     g.details(),
	}
	if seen.Bounds.Min > 0 {
		// Instances on standby do not help to meet the minimum.
		seen.Bounds.Min += standby
	}
	theirs := g.operatorProtected()
	for _, member := range g.members {
		seen.Nodes = append(seen.Nodes, providers.Node{
			ID: member.id, Name: member.id, ProviderID: "aws:///" + member.zone + "/" + member.id,
			Zone: member.zone, InstanceType: member.instanceType, State: member.state(), Protected: theirs[member.id],
		})
	}
	if seen.Undelivered > 0 && len(following) > 0 {
		if seen.Ended, err = p.stalled(ctx, g, following); err != nil {
			return providers.Observation{}, err
		}
	}
	return seen, nil
}

// stalled ends the steps whose instances the group has failed to launch. The newest steps are the ones left short.
func (p *provider) stalled(ctx context.Context, g *scalingGroup, following []providers.Followed) ([]providers.Ending, error) {
	past, err := p.history(ctx, g.Name)
	if err == nil && len(past) >= maxActivities && past.lastLaunch().failed {
		// A step may end here, and its count must be whole.
		past, err = p.recentHistory(ctx, g.Name)
	}
	if err != nil || past.launching() {
		return nil, err
	}
	var ended []providers.Ending
	missing, last := g.desired()-past.filled(g), past.lastLaunch()
	for _, followed := range slices.Backward(following) {
		short := min(missing, followed.Step.Count)
		if short <= 0 {
			break
		}
		missing -= short
		ending := providers.Ending{Key: followed.Step.Key, Made: followed.Step.Count - short}
		since, _ := time.Parse(time.RFC3339Nano, followed.Ref)
		switch {
		case last.failed && last.began.After(since):
			ending.Err = launchFailure(last.message)
		case g.suspended(launchProcess) && g.held():
			// The next step lifts the hold.
			ending.Err = kit.WithKind(providers.Transient, g.suspension(launchProcess))
		case g.suspended(launchProcess):
			ending.Err = g.suspension(launchProcess)
		default:
			continue
		}
		ended = append(ended, ending)
	}
	return ended, nil
}

// revision names what new instances are made from.
func (g *scalingGroup) revision() string {
	template := cmp.Or(g.LaunchTemplate, g.mixed().LaunchTemplateSpecification)
	if template == nil {
		return aws.ToString(g.LaunchConfigurationName)
	}
	return cmp.Or(aws.ToString(template.LaunchTemplateId), aws.ToString(template.LaunchTemplateName)) + ":" + cmp.Or(aws.ToString(template.Version), "$Default")
}

func (g *scalingGroup) details() map[string]string {
	details := map[string]string{"autoScalingGroup": g.Name}
	var processes []string
	for _, suspended := range g.SuspendedProcesses {
		processes = append(processes, aws.ToString(suspended.ProcessName))
	}
	if slices.Sort(processes); len(processes) > 0 {
		details["suspendedProcesses"] = strings.Join(processes, ",")
	}
	if size := aws.ToInt32(g.WarmPoolSize); size > 0 {
		details["warmPoolSize"] = strconv.Itoa(int(size))
	}
	if status := aws.ToString(g.Status); status != "" {
		details["status"] = status
	}
	if !g.guards() && !g.Adopt {
		details["scaleInProtection"] = "left to the operator"
	}
	return details
}
