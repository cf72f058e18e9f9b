package statuspage

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
)

// shownRows is where the lists of claims, open requests and each epoch's nodes stop. Their counts do not.
const shownRows = 100

// groupDetail is all that the page shows of one group.
type groupDetail struct {
	viewer
	Summary row `json:"summary"`
	// Status is missing while the group has no record that can be read.
	Status  *status.Shown `json:"status,omitempty"`
	Claims  int           `json:"claims"`
	Open    int           `json:"open"`
	Results []result      `json:"results"`
	Points  []point       `json:"points"`
}

func (p *Page) detail(ctx context.Context, name string, who status.Viewer) (groupDetail, error) {
	o, err := p.overview(ctx)
	if err != nil {
		return groupDetail{}, err
	}
	summary, known := o.byName[name]
	if !known {
		return groupDetail{}, status.ErrUnknownGroup
	}
	detail, resultsOf := groupDetail{Summary: summary}, who.Source
	if !summary.Unreadable {
		group, err := p.reader.Stored(ctx, name, status.Described...)
		if err != nil {
			return groupDetail{}, err
		}
		if group != nil {
			// The group is newer than the overview, and the two must not disagree on one screen.
			detail.Summary = newRow(status.Listed{Group: group, Served: summary.Served})
			described := group.Status(summary.Served, time.Now())
			if who.Administers(described) {
				resultsOf = ""
			}
			detail.show(who.See(described))
		}
	}
	if detail.Results, err = p.results.of(ctx, name, resultsOf); err != nil {
		return groupDetail{}, err
	}
	detail.Points = p.history.of(name)
	// One source's results would draw a target that leaves out the others' changes.
	if resultsOf == "" {
		detail.Points = append(earlierTargets(detail.Results, detail.Points), detail.Points...)
	}
	detail.viewer = p.viewer(who.Source)
	return detail, nil
}

func (d *groupDetail) show(shown status.Shown) {
	d.Claims, d.Open = len(shown.Claims), len(shown.Open)
	slices.SortStableFunc(shown.Claims, func(a, b events.ClaimStatus) int { return cmp.Compare(b.Granted, a.Granted) })
	shown.Claims, shown.Open = first(shown.Claims, shownRows), first(shown.Open, shownRows)
	shown.Nodes = firstOfEachEpoch(shown.Nodes)
	d.Status = &shown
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
