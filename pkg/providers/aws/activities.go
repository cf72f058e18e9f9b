package aws

import (
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/scaler/scaler/pkg/providers"
)

const (
	maxActivities = 100
	// longestLag is when an instance that was launched and is still not described is taken to be gone.
	// It also covers the clock skew that the API lets a signature have.
	longestLag = 15 * time.Minute
)

var instanceID = regexp.MustCompile(`\bi-[0-9a-f]{8,17}\b`)

// activity is one launch, termination or other change. Only its description tells which, and of what instance.
type activity struct {
	instance            string
	began               time.Time
	launch, termination bool
	running, failed     bool
	message             string
}

// history is a group's latest activities, newest first.
type history []activity

// history reads one page, which has the running activities and then the latest.
func (p *provider) history(ctx context.Context, name string) (history, error) {
	return p.readHistory(ctx, name, func(h history) bool { return len(h) >= maxActivities })
}

// recentHistory reads on to the activities that are too old to matter, so that no undescribed instance is missed.
func (p *provider) recentHistory(ctx context.Context, name string) (history, error) {
	return p.readHistory(ctx, name, func(h history) bool {
		return len(h) >= maxActivities && !h[len(h)-1].running && time.Since(h[len(h)-1].began) > longestLag
	})
}

// readHistory follows the pages until they end, or it has enough in the API's order.
func (p *provider) readHistory(ctx context.Context, name string, enough func(history) bool) (history, error) {
	input := &autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: &name, MaxRecords: aws.Int32(maxActivities)}
	var h history
	for followed := map[string]bool{}; ; {
		page, err := call(ctx, p, p.client.DescribeScalingActivities, input)
		if err != nil {
			return nil, err
		}
		for _, listed := range page.Activities {
			h = append(h, activityOf(listed))
		}
		// A page may be short, even empty, though there is more.
		next := aws.ToString(page.NextToken)
		if next == "" || enough(h) {
			break
		}
		if followed[next] {
			return nil, providers.Errorf(providers.Unknown, "the pages of DescribeScalingActivities go round in a circle")
		}
		followed[next], input.NextToken = true, &next
	}
	slices.SortStableFunc(h, func(a, b activity) int { return b.began.Compare(a.began) })
	return h, nil
}

func activityOf(listed types.Activity) activity {
	text := aws.ToString(listed.Description)
	failed := listed.StatusCode == types.ScalingActivityStatusCodeFailed || listed.StatusCode == types.ScalingActivityStatusCodeCancelled
	return activity{
		instance:    instanceID.FindString(text),
		began:       aws.ToTime(listed.StartTime),
		launch:      mentions(text, "launching a new ec2 instance") && !mentions(text, "into warm pool"),
		termination: mentions(text, "terminating ec2 instance") && !mentions(text, "launching"),
		failed:      failed,
		running:     !failed && listed.StatusCode != types.ScalingActivityStatusCodeSuccessful,
		message:     aws.ToString(listed.StatusMessage),
	}
}

func (h history) lastLaunch() activity {
	if i := slices.IndexFunc(h, func(a activity) bool { return a.launch }); i >= 0 {
		return h[i]
	}
	return activity{}
}

// launching tells whether a launch is under way that has yet to name its instance.
func (h history) launching() bool {
	return slices.ContainsFunc(h, func(a activity) bool { return a.launch && a.running && a.instance == "" })
}

// lastOf returns an instance's latest activity. Older ones say nothing: an instance can return from a warm pool.
func (h history) lastOf(id string) activity {
	if i := slices.IndexFunc(h, func(a activity) bool { return a.instance == id }); i >= 0 {
		return h[i]
	}
	return activity{}
}

func (h history) terminated(id string) bool {
	last := h.lastOf(id)
	return last.termination && !last.failed
}

// filled counts the places in the desired capacity that have an instance, described yet or not.
func (h history) filled(g *scalingGroup) int {
	filled := g.count(instance.counted)
	known := map[string]bool{"": true}
	for _, member := range g.members {
		known[member.id] = true
	}
	for _, a := range h {
		// Only an instance's latest activity counts.
		if !known[a.instance] && a.launch && !a.failed && time.Since(a.began) <= longestLag {
			filled++
		}
		known[a.instance] = true
	}
	return filled
}
