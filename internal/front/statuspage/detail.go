package statuspage

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/directory"
	"github.com/scaler/scaler/pkg/events"
)

// shownRows is where the lists of claims, open requests and each epoch's nodes stop. Their counts do not.
const shownRows = 100

// groupDetail is all that the page shows of one group.
type groupDetail struct {
	viewer
	Summary row `json:"summary"`
	// Status is missing while the group has no record that can be read.
	Status  *directory.View `json:"status,omitempty"`
	Claims  int             `json:"claims"`
	Open    int             `json:"open"`
	Results []result        `json:"results"`
	Points  []point         `json:"points"`
}

func (p *Page) detail(ctx context.Context, name string, who directory.Viewer) (groupDetail, error) {
	o, err := p.overview(ctx)
	if err != nil {
		return groupDetail{}, err
	}
	summary, known := o.byName[name]
	if !known {
		return groupDetail{}, directory.ErrUnknownGroup
	}
	detail := groupDetail{Summary: summary}
	if detail.Results, err = p.results.of(ctx, name, who.Source); err != nil {
		return groupDetail{}, err
	}
	if !summary.Unreadable {
		record, err := p.directory.Record(ctx, name)
		if err != nil {
			return groupDetail{}, err
		}
		if record != nil {
			detail.show(who.See(record.Status(summary.Served, time.Now())))
		}
	}
	detail.Points = p.history.of(name)
	// One source's results would draw a target that leaves out the others' changes.
	if who.Source == "" {
		detail.Points = append(earlierTargets(detail.Results, detail.Points), detail.Points...)
	}
	detail.viewer = p.viewer(who.Source)
	return detail, nil
}

func (d *groupDetail) show(status directory.View) {
	// The record is newer than the overview, and the two must not disagree on one screen.
	summary := d.Summary.Summary
	summary.State, summary.Target, summary.Ready, summary.Paused = status.State, status.Target, status.Ready, len(status.Pauses) > 0
	summary.Held = status.Held
	d.Summary, d.Claims, d.Open = newRow(summary), len(status.Claims), len(status.Open)

	slices.SortStableFunc(status.Claims, func(a, b events.ClaimStatus) int { return cmp.Compare(b.Granted, a.Granted) })
	status.Claims, status.Open = first(status.Claims, shownRows), first(status.Open, shownRows)
	status.Nodes = firstOfEachEpoch(status.Nodes)
	d.Status = &status
}

// firstOfEachEpoch puts the nodes that are surplus or not ready first, so that a cut list keeps them.
func firstOfEachEpoch(nodes []events.NodeStatus) []events.NodeStatus {
	shown, counts := []events.NodeStatus{}, map[int]int{}
	for _, usual := range []bool{false, true} {
		for _, node := range nodes {
			if (node.State == "ready" && !node.Surplus) == usual && counts[node.Epoch] < shownRows {
				shown = append(shown, node)
				counts[node.Epoch]++
			}
		}
	}
	return shown
}

// earlierTargets carries a chart back to before the gateway's first point.
func earlierTargets(results []result, seen []point) []point {
	var points []point
	for _, r := range slices.Backward(results) {
		if r.Changed && !r.DryRun && (len(seen) == 0 || r.Time.UnixMilli() < seen[0].UnixMilli) {
			points = append(points, newPoint(r.Time, r.TargetAfter, unknown))
		}
	}
	return points
}

func first[T any](items []T, n int) []T { return items[:min(len(items), n)] }
