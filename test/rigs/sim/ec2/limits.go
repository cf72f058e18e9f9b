package ec2

import (
	"time"

	"golang.org/x/time/rate"
)

// The buckets that count instances, beside those that count an action's calls.
const launchedInstances, terminatedInstances = "launched instances", "terminated instances"

// SetPublishedLimits starts EC2's published rate limits, with full buckets.
func (c *Cloud) SetPublishedLimits() {
	buckets := map[string]*rate.Limiter{launchedInstances: rate.NewLimiter(2, 1000), terminatedInstances: rate.NewLimiter(20, 1000)}
	for name := range actions {
		buckets[name] = rate.NewLimiter(20, 100)
	}
	buckets["CreateFleet"], buckets["TerminateInstances"] = rate.NewLimiter(5, 50), rate.NewLimiter(5, 100)
	c.locked(func() { c.buckets = buckets })
}

// Throttled returns how many calls the published limits have refused, in whole or in part.
func (c *Cloud) Throttled() (count int) {
	c.locked(func() { count = c.throttled })
	return count
}

// draw takes from a bucket, or counts a throttled call.
func (c *Cloud) draw(bucket string, count int) bool {
	if limiter := c.buckets[bucket]; limiter == nil || limiter.AllowN(time.Now(), count) {
		return true
	}
	c.throttled++
	return false
}
