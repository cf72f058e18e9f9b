package statuspage

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/history"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
)

// shownSources is how many have a row of their own.
const shownSources = 20

// series is one source's node-seconds in each step.
type series struct {
	Key     string    `json:"key"`
	Idle    bool      `json:"idle,omitempty"`
	Buckets []float64 `json:"buckets"`
	Cost    float64   `json:"cost"`
	total   float64
}

type usageChart struct {
	// From and Step are in milliseconds. Series has the largest first, and idle time last.
	From   int64     `json:"from"`
	Step   int64     `json:"step"`
	Series []*series `json:"series"`
	Gaps   int       `json:"gaps"`
}

type usageView struct {
	viewer
	usageChart
	Range     string `json:"range"`
	Only      string `json:"only,omitempty"`
	NoHistory string `json:"noHistory,omitempty"`
}

func (p *Page) usage(ctx context.Context, query url.Values, who status.Viewer) (usageView, error) {
	name, err := checkRange(query.Get("range"))
	if err != nil {
		return usageView{}, err
	}
	view, group, window := usageView{viewer: p.viewer(who.Source), Range: name, Only: who.Source}, query.Get("group"), windows[name]
	if group != "" {
		g, _, err := p.group(ctx, group, who, status.Settings)
		if err != nil {
			return usageView{}, err
		}
		view.Only = onlyOf(who, g.Group)
	} else if !p.store.Conn.IsConnected() {
		return usageView{}, errNATSAway
	}
	view.usageChart, err = p.usages.get(ctx, group+" "+name+" "+view.Only, 0, func(ctx context.Context) (usageChart, error) {
		// The window is that of usage --since, so that the two give the same figures.
		now := time.Now()
		scope := history.Scope{Groups: history.OneOrAll(group), Since: now.Add(-window.length), Until: now, Viewer: view.Only}
		usage, err := p.history.Usage(ctx, history.UsageQuery{Scope: scope, Step: window.step})
		return newUsageChart(usage, window.step, int(window.length/window.step)), err
	})
	if errors.Is(err, errSlow) {
		return usageView{}, err
	}
	view.NoHistory = whyNoHistory(err)
	return view, nil
}

func newUsageChart(usage events.Usage, step time.Duration, buckets int) usageChart {
	byKey := map[string]*series{}
	for _, row := range usage.Rows {
		s := byKey[row.Key]
		if s == nil {
			s = &series{Key: row.Key, Idle: row.Key == events.UsageIdle, Buckets: make([]float64, buckets)}
			byKey[row.Key] = s
		}
		s.Buckets[min(int(row.Start.Sub(usage.Since)/step), buckets-1)] += row.NodeSeconds
		s.Cost, s.total = s.Cost+row.Cost, s.total+row.NodeSeconds
	}
	idle := byKey[events.UsageIdle]
	delete(byKey, events.UsageIdle)
	all := slices.SortedFunc(maps.Values(byKey), func(a, b *series) int { return cmp.Or(cmp.Compare(b.total, a.total), cmp.Compare(a.Key, b.Key)) })
	if len(all) > shownSources+1 {
		rest := all[shownSources]
		for _, s := range all[shownSources+1:] {
			rest.Cost += s.Cost
			for i, seconds := range s.Buckets {
				rest.Buckets[i] += seconds
			}
		}
		rest.Key, all = "(other sources)", all[:shownSources+1]
	}
	if idle != nil {
		all = append(all, idle)
	}
	return usageChart{From: usage.Since.UnixMilli(), Step: step.Milliseconds(), Series: append([]*series{}, all...), Gaps: len(usage.Gaps)}
}
