package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/scaler/scaler/pkg/events"
)

// These describe single use, spares, check-in, age and health. A group that uses none of them gets no line.

func lifeNotes(status events.Status) []string {
	health, spares := status.Health, status.Spares
	return slices.Concat(
		only(status.SingleUse, "single use"),
		only(spares != events.SpareStatus{}, fmt.Sprintf("%d of %s", spares.Ready, counted(spares.Wanted, "spare"))),
		only(health.NoGateway, "no gateway for check-ins"),
		only(health.Unhealthy > 0, fmt.Sprintf("%d unhealthy", health.Unhealthy)),
		only(health.Braked, "replacement braked"),
		only(health.Aged > 0, fmt.Sprintf("%d aged", health.Aged)),
		only(health.FailedBoots > 0, counted(health.FailedBoots, "failed boot")),
	)
}

func (g groupScreen) life() [][]string {
	status, health := g.status, g.status.Health
	return slices.Concat(
		only(status.SingleUse, []string{"Reuse", "never: a node that a claim has held is deleted when it is freed"}),
		only(status.Spares != events.SpareStatus{}, []string{"Spares", fmt.Sprintf("%d ready of %d wanted", status.Spares.Ready, status.Spares.Wanted)}),
		only(status.ChecksIn, []string{"Check-in", g.checkIns()}),
		only(health.Unhealthy > 0, []string{"Unhealthy", g.unhealthy()}),
		only(health.Aged > 0, []string{"Aged", counted(health.Aged, "node") + " past maxAge; each stays while it is claimed or protected, and until a successor is ready"}),
		only(health.FailedBoots > 0, []string{"Failed boots", g.failedBoots()}),
	)
}

func (g groupScreen) checkIns() string {
	counts := map[string]int{}
	for _, node := range g.status.Nodes {
		counts[node.CheckIn]++
	}
	text := fmt.Sprintf("%d heard, %d awaited, %d silent", counts["heard"], counts["awaited"], counts["silent"])
	if g.status.Health.NoGateway {
		text += "; no gateway passes check-ins on, so silence does not count"
	}
	return text
}

func (g groupScreen) unhealthy() string {
	health := g.status.Health
	text := counted(health.Unhealthy, "node")
	if health.Silent > 0 {
		text += fmt.Sprintf(", of which %d silent", health.Silent)
	}
	if health.Braked {
		text += "; none is replaced while more are silent or unhealthy than maxUnhealthy allows"
	}
	return text
}

func (g groupScreen) failedBoots() string {
	health := g.status.Health
	text := fmt.Sprintf("%d in a row", health.FailedBoots)
	switch {
	case health.NextBoot.After(g.now):
		text += fmt.Sprintf("; the next boot that no request waits for is %s, or on resume", relative(health.NextBoot, g.now))
	case !health.NextBoot.IsZero():
		text += "; nodes that no request waits for boot one at a time"
	}
	return text
}

// marks are what is out of the ordinary about a node, besides its state.
func marks(node events.NodeStatus) []string {
	return slices.Concat(
		only(node.Protected, "protected"), only(node.Surplus, "surplus"),
		only(node.CheckIn == "awaited", "not checked in"), only(node.CheckIn == "silent", "silent"),
		only(node.Unhealthy, "unhealthy"), only(node.Aged, "aged"),
	)
}

func joinLabels(labels map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, key+"="+labels[key])
	}
	return strings.Join(pairs, ",")
}

func only[T any](condition bool, item T) []T {
	if condition {
		return []T{item}
	}
	return nil
}
