package telemetry

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// unconfigured is the label that all groups share which this worker's configuration lacks. No group can have the name.
const unconfigured = "(unconfigured)"

var (
	groupCount  = describe("scaler_groups", "Configured groups that this worker has now.")
	groupTarget = describe("scaler_group_target_nodes", "Nodes that the group should have.", "group")
	groupReady  = describe("scaler_group_ready_nodes", "Nodes that are ready and not on their way out.", "group")
)

// sparse are the gauges that a group has only while they are above zero, so that an empty group costs two series.
var sparse = []struct {
	desc  *prometheus.Desc
	value func(g *groupState, now time.Time) float64
}{
	{
		describe("scaler_group_backlog_requests", "Requests that are stored and not yet decided.", "group"),
		func(g *groupState, _ time.Time) float64 { return float64(g.undecided.Count + g.unread.Count) },
	},
	{
		describe("scaler_group_backlog_age_seconds", "Age of the oldest request that is not yet decided.", "group"),
		func(g *groupState, now time.Time) float64 { return age(g.undecided.plus(g.unread).Oldest, now) },
	},
	{
		describe("scaler_group_open_requests", "Requests that are decided and wait on the provider.", "group"),
		func(g *groupState, _ time.Time) float64 { return float64(g.open.Count) },
	},
	{
		describe("scaler_group_open_age_seconds", "Age of the oldest open request.", "group"),
		func(g *groupState, now time.Time) float64 { return age(g.open.Oldest, now) },
	},
	{
		describe("scaler_group_unstored_result_age_seconds", "Age of the oldest result that the results stream has not taken.", "group"),
		func(g *groupState, now time.Time) float64 { return age(g.unstoredSince, now) },
	},
	{
		describe("scaler_group_stalled_seconds", "How long the group has been unable to load, read or save.", "group"),
		func(g *groupState, now time.Time) float64 { return age(g.stalledSince, now) },
	},
	{
		describe("scaler_group_failing", "1 while the group's provider fails its lists or its growth.", "group"),
		func(g *groupState, _ time.Time) float64 { return oneIf(g.failing) },
	},
	{
		describe("scaler_group_paused", "1 while the group is paused in either direction.", "group"),
		func(g *groupState, _ time.Time) float64 { return oneIf(g.paused) },
	},
	{
		describe("scaler_group_config_disputed", "1 while the workers have different settings for the group.", "group"),
		func(g *groupState, _ time.Time) float64 { return oneIf(g.disputed) },
	},
	{
		describe("scaler_group_waiting_claims", "Claims that have not been granted all that they ask for.", "group"),
		func(g *groupState, _ time.Time) float64 { return float64(g.short) },
	},
	{
		describe("scaler_pool_missing_nodes", "Nodes that the pool's claims ask for and do not have ready.", "group"),
		func(g *groupState, _ time.Time) float64 { return oneIf(g.pool) * float64(max(g.target-g.ready, 0)) },
	},
	{
		describe("scaler_group_wanted_spares", "Spares that the group should have, as far as max leaves room.", "group"),
		func(g *groupState, _ time.Time) float64 { return float64(g.spares.Wanted) },
	},
	{
		describe("scaler_group_ready_spares", "Spares that a claim could have now.", "group"),
		func(g *groupState, _ time.Time) float64 { return float64(g.spares.Ready) },
	},
	{
		describe("scaler_group_unhealthy_nodes", "Nodes that are to be replaced for their health.", "group"),
		func(g *groupState, _ time.Time) float64 { return float64(g.health.Unhealthy) },
	},
	{
		describe("scaler_group_silent_nodes", "Unhealthy nodes that have stopped checking in.", "group"),
		func(g *groupState, _ time.Time) float64 { return float64(g.health.Silent) },
	},
	{
		describe("scaler_group_braked", "1 while too many nodes are unhealthy for any to be replaced.", "group"),
		func(g *groupState, _ time.Time) float64 { return oneIf(g.health.Braked) },
	},
	{
		describe("scaler_group_no_gateway", "1 while check-ins are overdue and no gateway passes any on.", "group"),
		func(g *groupState, _ time.Time) float64 { return oneIf(g.health.NoGateway) },
	},
	{
		describe("scaler_group_aged_nodes", "Nodes that are older than maxAge and not yet on their way out.", "group"),
		func(g *groupState, _ time.Time) float64 { return float64(g.health.Aged) },
	},
	{
		describe("scaler_group_failed_boots", "Tries in a row whose nodes never became ready, or were unhealthy at once.", "group"),
		func(g *groupState, _ time.Time) float64 { return float64(g.health.FailedBoots) },
	},
	{
		describe("scaler_group_history_stuck", "1 while the history stream takes none of the group's entries.", "group"),
		func(g *groupState, _ time.Time) float64 { return oneIf(g.historyStuck) },
	},
}

func age(since, now time.Time) float64 {
	if since.IsZero() {
		return 0
	}
	return max(now.Sub(since).Seconds(), 0)
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func (g *groups) Describe(out chan<- *prometheus.Desc) {
	out <- groupCount
	out <- groupTarget
	out <- groupReady
	out <- nodeSeconds
	out <- nodeCost
	for _, metric := range sparse {
		out <- metric.desc
	}
}

func (g *groups) Collect(out chan<- prometheus.Metric) {
	g.mu.Lock()
	now := time.Now().Add(g.skew)
	g.mu.Unlock()

	var state, others groupState
	configured := 0
	for _, name := range g.names() {
		if !g.read(name, &state) {
			continue
		}
		if !state.configured {
			others.undecided, others.open = others.undecided.plus(state.undecided).plus(state.unread), others.open.plus(state.open)
			others.unstoredSince = earliest(others.unstoredSince, state.unstoredSince)
			others.stalledSince = earliest(others.stalledSince, state.stalledSince)
			continue
		}
		configured++
		// A pool's nodes are counted in its members, and a sum over all groups must have them once.
		if state.Turns > 0 && !state.pool {
			out <- gauge(groupTarget, float64(state.target), name)
			out <- gauge(groupReady, float64(state.ready), name)
		}
		if state.usage != nil {
			for _, metric := range state.usage.metrics(name, now) {
				out <- metric
			}
		}
		for _, metric := range sparse {
			if value := metric.value(&state, now); value > 0 {
				out <- gauge(metric.desc, value, name)
			}
		}
	}
	out <- gauge(groupCount, float64(configured))
	// These are there even at zero, so that a sum over all groups always has a value.
	out <- total(nodeSeconds, 0, unconfigured, idleHolder)
	out <- total(nodeCost, 0, unconfigured, idleHolder)
	for _, metric := range sparse {
		out <- gauge(metric.desc, metric.value(&others, now), unconfigured)
	}
}

func (g *groups) read(name string, into *groupState) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	state := g.byName[name]
	if state != nil {
		*into = *state
	}
	return state != nil
}
