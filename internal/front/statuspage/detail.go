package statuspage

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
)

// shownRows is where the lists of claims, open requests and each epoch's nodes stop. Their counts do not.
const shownRows = 100

// groupDetail is all that the page shows of one group.
type groupDetail struct {
	viewer
	resultPage
	past
	Summary  row              `json:"summary"`
	Troubles []events.Trouble `json:"troubles"`
	// Status is missing while the group has no record that can be read.
	Status *status.Shown `json:"status,omitempty"`
	Claims int           `json:"claims"`
	Open   int           `json:"open"`
	Range  string        `json:"range"`
}

// group reads a group afresh, and says what a viewer may see of it.
func (p *Page) group(ctx context.Context, name string, who status.Viewer, tables ...status.TableName) (status.Listed, status.Shown, error) {
	o, err := p.overview(ctx)
	if err != nil {
		return status.Listed{}, status.Shown{}, err
	}
	g, known := o.byName[name]
	if !known {
		return g, status.Shown{}, status.ErrUnknownGroup
	}
	if g.Unreadable == nil {
		stored, err := p.reader.Gathered(ctx, name, tables...)
		if err != nil {
			return g, status.Shown{}, err
		}
		g.Group = cmp.Or(stored, g.Group)
	}
	return g, who.See(g.Status(g.Served, time.Now())), nil
}

// onlyOf is the source whose results and history alone a viewer sees in a group, or empty for all.
func onlyOf(who status.Viewer, g *status.Group) string {
	if slices.Contains(g.Rules.Admins, who.Source) {
		return ""
	}
	return who.Source
}

func (p *Page) detail(ctx context.Context, name, window string, who status.Viewer) (groupDetail, error) {
	window, err := checkRange(window)
	if err != nil {
		return groupDetail{}, err
	}
	g, shown, err := p.group(ctx, name, who, status.Described...)
	if err != nil {
		return groupDetail{}, err
	}
	detail := groupDetail{
		Summary: p.rows(ctx, []status.Listed{g}, who)[0], Troubles: append([]events.Trouble{}, shown.Condition.Troubles...),
		Range: window, past: past{Points: []point{}, Changes: []events.HistoryEntry{}},
	}
	if detail.resultPage, err = p.resultPage(ctx, name, onlyOf(who, g.Group), 0); err != nil {
		return groupDetail{}, err
	}
	if !g.Written.IsZero() {
		shown.Unread = detail.Summary.Unread
		detail.show(shown)
	}
	if !g.History.At.IsZero() {
		detail.past = p.past(ctx, g.Group, onlyOf(who, g.Group), window)
	}
	detail.viewer = p.viewer(who.Source)
	return detail, nil
}

type resultsView struct {
	viewer
	resultPage
}

func (p *Page) olderResults(ctx context.Context, name, before string, who status.Viewer) (resultsView, error) {
	sequence, err := strconv.ParseUint(cmp.Or(before, "0"), 10, 63)
	if err != nil {
		return resultsView{}, fmt.Errorf("%w: before must be a whole number", errBadQuery)
	}
	g, _, err := p.group(ctx, name, who, status.Settings)
	if err != nil {
		return resultsView{}, err
	}
	page, err := p.resultPage(ctx, name, onlyOf(who, g.Group), sequence)
	return resultsView{p.viewer(who.Source), page}, err
}

func (d *groupDetail) show(shown status.Shown) {
	d.Claims, d.Open = len(shown.Claims), len(shown.Open)
	slices.SortStableFunc(shown.Claims, func(a, b events.ClaimStatus) int { return cmp.Compare(b.Granted, a.Granted) })
	shown.Claims, shown.Open = first(shown.Claims, shownRows), first(shown.Open, shownRows)
	shown.Nodes = firstOfEachEpoch(shown.Nodes)
	d.Status = &shown
}

// firstOfEachEpoch puts the nodes that are surplus, unhealthy or not ready first, so that a cut list keeps them.
// A pool's nodes are cut by member instead.
func firstOfEachEpoch(nodes []events.NodeStatus) []events.NodeStatus {
	shown, counts := []events.NodeStatus{}, map[string]int{}
	for _, usual := range []bool{false, true} {
		for _, node := range nodes {
			place := cmp.Or(node.Group, strconv.Itoa(node.Epoch))
			if (node.State == "ready" && !node.Surplus && !node.Unhealthy && node.CheckIn != "silent") == usual && counts[place] < shownRows {
				shown = append(shown, node)
				counts[place]++
			}
		}
	}
	return shown
}

func first[T any](items []T, n int) []T { return items[:min(len(items), n)] }

func last[T any](items []T, n int) []T { return items[max(len(items)-n, 0):] }
