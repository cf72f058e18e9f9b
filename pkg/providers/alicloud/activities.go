package alicloud

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/aliyun/alibaba-cloud-sdk-go/sdk/requests"
	"github.com/aliyun/alibaba-cloud-sdk-go/services/ess"

	"github.com/scaler/scaler/pkg/providers"
)

// metadata is what an activity carries to say which step started it.
type metadata struct {
	Step string `json:"scalerStep"`
}

func metadataFor(key string) string {
	encoded, _ := json.Marshal(metadata{Step: key}) // a string always encodes
	return string(encoded)
}

// stepOf returns "" for an activity that scaler did not start.
func stepOf(activity ess.ScalingActivity) string {
	var carried metadata
	if json.Unmarshal([]byte(activity.ActivityMetadata), &carried) != nil {
		return ""
	}
	return carried.Step
}

func failed(activity ess.ScalingActivity) bool {
	return slices.Contains([]string{"Failed", "Warning", "Rejected"}, activity.StatusCode)
}

func running(activity ess.ScalingActivity) bool {
	return activity.StatusCode != "Successful" && !failed(activity)
}

// foreign tells whether an activity that is no step of scaler's is under way. It may launch ahead of what it removes.
func foreign(activity ess.ScalingActivity) bool { return running(activity) && stepOf(activity) == "" }

// outlived counts the instances that an ended activity destroyed, and that a list from before its end still has.
func outlived(activity ess.ScalingActivity, listed []ess.ScalingInstance) (count int) {
	if running(activity) {
		return 0
	}
	for _, instance := range listed {
		if slices.Contains(activity.DestroyedInstances.DestroyedInstance, instance.InstanceId) {
			count++
		}
	}
	return count
}

func made(activity ess.ScalingActivity) int {
	return max(activity.CreatedCapacity, len(activity.CreatedInstances.CreatedInstance)) +
		max(activity.StartedCapacity, len(activity.StartedInstances.StartedInstance))
}

// failureOf says why an activity fell short. Its messages are left out, as they may quote the configuration.
func failureOf(activity ess.ScalingActivity) error {
	codes := []string{activity.ErrorCode}
	for _, detail := range activity.ErrorMessages.ErrorMessagesItem {
		codes = append(codes, detail.Code)
	}
	kind, cause := providers.Transient, cmp.Or(codes...)
	for _, code := range codes {
		if known := kindOfCode(code); known == providers.OutOfStock || known == providers.Quota || known == providers.Auth {
			kind, cause = known, code
			break
		}
	}
	return providers.Errorf(kind, "scaling activity %s ended as %s: %s",
		activity.ScalingActivityId, activity.StatusCode, cmp.Or(plain(cause), "no error code"))
}

func (p *provider) activityPage(ctx context.Context, filter func(*ess.DescribeScalingActivitiesRequest)) (page []ess.ScalingActivity, total int, err error) {
	request, response := ess.CreateDescribeScalingActivitiesRequest(), ess.CreateDescribeScalingActivitiesResponse()
	request.PageSize = requests.NewInteger(pageSize)
	filter(request)
	err = p.call(ctx, request, response)
	return response.ScalingActivities.ScalingActivity, response.TotalCount, err
}

func (p *provider) activities(ctx context.Context, ids []string) (map[string]ess.ScalingActivity, error) {
	found := map[string]ess.ScalingActivity{}
	for batch := range slices.Chunk(ids, maxIDs) {
		page, _, err := p.activityPage(ctx, func(r *ess.DescribeScalingActivitiesRequest) { r.ScalingActivityId = &batch })
		if err != nil {
			return nil, err
		}
		for _, activity := range page {
			found[activity.ScalingActivityId] = activity
		}
	}
	return found, nil
}

// busy tells whether the group has an activity in progress.
func (p *provider) busy(ctx context.Context, id string) (bool, error) {
	page, _, err := p.activityPage(ctx, func(r *ess.DescribeScalingActivitiesRequest) { r.ScalingGroupId, r.StatusCode = id, "InProgress" })
	return len(page) > 0, err
}

// recentActivities returns at least the group's latest 50. Their order is not documented, so it reads both ends of
// the history unless the first page shows that the newest come first.
func (p *provider) recentActivities(ctx context.Context, id string) ([]ess.ScalingActivity, error) {
	read := func(number int) ([]ess.ScalingActivity, int, error) {
		return p.activityPage(ctx, func(r *ess.DescribeScalingActivitiesRequest) {
			r.ScalingGroupId, r.PageNumber = id, requests.NewInteger(number)
		})
	}
	recent, total, err := read(1)
	if err != nil || len(recent) == 0 || parseTime(recent[0].StartTime).After(parseTime(recent[len(recent)-1].StartTime)) {
		return recent, err
	}
	last := (total + pageSize - 1) / pageSize
	for number := max(2, last-1); number <= last; number++ {
		page, _, err := read(number)
		if err != nil {
			return nil, err
		}
		recent = append(recent, page...)
	}
	return recent, nil
}

// lastFailure returns the failure that the group has come to rest on, if any. Start times have only minutes, so any
// failure within the latest minute counts.
func lastFailure(recent []ess.ScalingActivity) error {
	if len(recent) == 0 || slices.ContainsFunc(recent, running) {
		return nil
	}
	latest := slices.MaxFunc(recent, func(a, b ess.ScalingActivity) int { return parseTime(a.StartTime).Compare(parseTime(b.StartTime)) })
	for _, activity := range recent {
		if activity.StartTime == latest.StartTime && failed(activity) {
			return failureOf(activity)
		}
	}
	return nil
}
