package statuspage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/history"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
)

const (
	maxPoints    = 600
	shownChanges = 10
	// historyWait is how long the rest of a view waits for what comes from the history.
	historyWait = 2 * time.Second
)

// windows are the ranges of time that a view may ask for, each with the length of a bar of usage.
var windows = map[string]struct{ length, step time.Duration }{
	"15m": {15 * time.Minute, time.Minute}, "1h": {time.Hour, 2 * time.Minute}, "24h": {24 * time.Hour, time.Hour},
	"7d": {7 * 24 * time.Hour, 6 * time.Hour}, "30d": {30 * 24 * time.Hour, 24 * time.Hour},
}

func checkRange(name string) (string, error) {
	name = cmp.Or(name, "24h")
	if _, known := windows[name]; !known {
		return "", fmt.Errorf("%w: range must be 15m, 1h, 24h, 7d or 30d", errBadQuery)
	}
	return name, nil
}

// point is a group's size from a moment on. It says nothing of who asked for it, so any source may see it.
type point struct {
	UnixMilli int64 `json:"t"`
	Target    int   `json:"target"`
	Ready     int   `json:"ready"`
	// Gap is set if the size is not known until the next point.
	Gap bool `json:"gap,omitempty"`
}

// past is what a group's view takes from its history.
type past struct {
	Points []point `json:"points"`
	// Gaps counts those that reach into the range. One at its start breaks no line.
	Gaps int `json:"gaps"`
	// Changes are the last nodes to be created or removed, newest first.
	Changes []events.HistoryEntry `json:"changes"`
	// Outside is the last change to the base's nodes that somebody else made.
	Outside *events.HistoryEntry `json:"outside,omitempty"`
	// NoHistory says why the history is not shown.
	NoHistory string `json:"noHistory,omitempty"`
}

// whyNoHistory lets a view go on without the history.
func whyNoHistory(err error) string {
	switch {
	case err == nil:
		return ""
	case errors.Is(err, errSlow):
		return "The gateway is still reading the history."
	}
	return "The history cannot be read: " + err.Error()
}

func (p *Page) past(ctx context.Context, g *status.Group, source, window string) past {
	ctx, cancel := context.WithTimeout(ctx, historyWait)
	defer cancel()
	read, err := p.pasts.get(ctx, g.Group+" "+window+" "+source, g.History.At.UnixNano(), func(ctx context.Context) (past, error) {
		return p.readPast(ctx, g.Group, source, time.Now().Add(-windows[window].length))
	})
	read.Points, read.Changes, read.NoHistory = append([]point{}, read.Points...), append([]events.HistoryEntry{}, read.Changes...), whyNoHistory(err)
	// The reading of a long history is not fresh, and yet the chart must end at the size that the group has.
	if n := len(read.Points); n > 0 && read.Points[n-1].UnixMilli < g.History.At.UnixMilli() {
		read.Points = append(read.Points, point{UnixMilli: g.History.At.UnixMilli(), Target: g.Target, Ready: g.Ready})
	}
	return read
}

func (p *Page) readPast(ctx context.Context, group, source string, since time.Time) (read past, err error) {
	gaps, err := p.history.Sizes(ctx, group, since, time.Time{}, func(size history.Size) {
		read.Points = addPoint(read.Points, point{UnixMilli: max(size.At.UnixMilli(), since.UnixMilli()), Target: size.Target, Ready: size.Ready})
	})
	if err != nil {
		return past{}, err
	}
	read.Points, read.Gaps = withGaps(read.Points, gaps), len(gaps)
	for item, err := range p.history.Entries(ctx, history.Query{Scope: history.Scope{Groups: []string{group}, Since: since, Viewer: source}}) {
		if err != nil {
			return past{}, err
		}
		entry := item.Entry
		if entry == nil {
			continue
		}
		if entry.Cause == events.CauseOutside && entry.Claim == "" && entry.Kind != events.ChangeRemoved {
			read.Outside = new(*entry)
		}
		if entry.Kind == events.ChangeCreated || entry.Kind == events.ChangeRemoved {
			read.Changes = last(append(read.Changes, *entry), shownChanges)
		}
	}
	slices.Reverse(read.Changes)
	return read, nil
}

// addPoint keeps at most maxPoints. Past that, each of some equal spans keeps its highest target, its fewest ready and its
// last point. So every point is a size that the group had, and no peak or dip is lost.
func addPoint(points []point, p point) []point {
	if points = append(points, p); len(points) <= maxPoints {
		return points
	}
	start := points[0].UnixMilli
	span := max(p.UnixMilli-start, 0)/(maxPoints/6) + 1
	kept := []point{points[0]}
	for rest := points[1:]; len(rest) > 0; {
		n, peak, dip := 0, 0, 0
		for ; n < len(rest) && (rest[n].UnixMilli-start)/span == (rest[0].UnixMilli-start)/span; n++ {
			if rest[n].Target > rest[peak].Target {
				peak = n
			}
			if rest[n].Ready < rest[dip].Ready {
				dip = n
			}
		}
		for _, i := range slices.Compact([]int{min(peak, dip), max(peak, dip), n - 1}) {
			kept = append(kept, rest[i])
		}
		rest = rest[n:]
	}
	return kept
}

func withGaps(points []point, gaps []events.HistoryGap) []point {
	for _, gap := range last(gaps, maxPoints) {
		from := gap.From.UnixMilli()
		if gap.From.IsZero() || len(points) == 0 {
			continue
		}
		from = max(from, points[0].UnixMilli)
		at, _ := slices.BinarySearchFunc(points, from+1, func(p point, t int64) int { return cmp.Compare(p.UnixMilli, t) })
		points = slices.Insert(points, at, point{UnixMilli: from, Gap: true})
	}
	return points
}

// timeline is one node's story.
type timeline struct {
	// Entries are the last, and Earlier counts the rest.
	Entries   []events.HistoryEntry `json:"entries"`
	Earlier   int                   `json:"earlier"`
	Gaps      int                   `json:"gaps"`
	NoHistory string                `json:"noHistory,omitempty"`
}

type nodeView struct {
	viewer
	timeline
	// Node is missing unless it is in the group now, and Only set if the entries are only one source's.
	Node *events.NodeStatus `json:"node,omitempty"`
	Only string             `json:"only,omitempty"`
}

func (p *Page) node(ctx context.Context, group, id string, who status.Viewer) (nodeView, error) {
	if id == "" || len(id) > maxSearch {
		return nodeView{}, fmt.Errorf("%w: id must be a node's id or name", errBadQuery)
	}
	g, shown, err := p.group(ctx, group, who, status.Nodes, status.Settings)
	if err != nil {
		return nodeView{}, err
	}
	view := nodeView{viewer: p.viewer(who.Source), Only: onlyOf(who, g.Group)}
	if i := slices.IndexFunc(shown.Nodes, func(n events.NodeStatus) bool { return n.ID == id || n.Name == id }); i >= 0 {
		view.Node = &shown.Nodes[i]
	}
	ctx, cancel := context.WithTimeout(ctx, historyWait)
	defer cancel()
	query := history.Query{Scope: history.Scope{Groups: []string{group}, Viewer: view.Only}, Node: id}
	view.timeline, err = p.timelines.get(ctx, fmt.Sprintf("%s %q %s", group, id, view.Only), g.History.At.UnixNano(), func(ctx context.Context) (read timeline, _ error) {
		for item, err := range p.history.Entries(ctx, query) {
			switch n := len(read.Entries); {
			case err != nil:
				return timeline{}, err
			case item.Entry != nil:
				read.Entries, read.Earlier = last(append(read.Entries, *item.Entry), shownRows), read.Earlier+n/shownRows
				if item.Entry.Kind == events.ChangeCreated {
					read.Gaps = 0 // Those were before its life.
				}
			case n == 0 || read.Entries[n-1].Kind != events.ChangeRemoved:
				read.Gaps++
			}
		}
		return read, nil
	})
	view.Entries, view.NoHistory = append([]events.HistoryEntry{}, view.Entries...), whyNoHistory(err)
	return view, nil
}
