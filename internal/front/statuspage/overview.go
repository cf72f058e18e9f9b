package statuspage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
)

const (
	// freshFor is how long every browser is answered from one reading.
	freshFor = time.Second
	pageSize = 50
)

var (
	errNoStreams = errors.New("it has no streams for this namespace yet; a worker creates them")
	errSlow      = errors.New("still reading from NATS")
)

// row is what the list of groups shows of one.
type row struct {
	Group    string `json:"group"`
	Account  string `json:"account"`
	Provider string `json:"provider"`
	Max      int    `json:"max"`
	Target   int    `json:"target"`
	Ready    int    `json:"ready"`
	Open     int    `json:"open"`
	Unread   int    `json:"unread,omitempty"`
	// Health is its condition's word, and Fault its worst trouble.
	Health     string `json:"health"`
	Fault      string `json:"fault,omitempty"`
	Unreadable bool   `json:"unreadable,omitempty"`
}

func (p *Page) rows(ctx context.Context, groups []status.Listed, who status.Viewer) []row {
	rows, behind := make([]row, len(groups)), ""
	for i, g := range groups {
		// A row needs no table, and a large group's would only cost time.
		summary := &status.Group{Summary: g.Summary, Unreadable: g.Unreadable, Rules: g.Rules}
		condition := who.See(summary.Status(g.Served, time.Now())).Condition
		rows[i] = row{
			Group: summary.Group, Account: g.Account, Provider: g.Provider, Max: g.Max, Target: g.Target, Ready: g.Ready, Open: g.Open,
			Health: condition.Word, Unreadable: g.Unreadable != nil,
		}
		if g.Pool() {
			rows[i].Account = ""
		}
		if len(condition.Troubles) > 0 {
			rows[i].Fault = condition.Troubles[0].Message
		}
		if g.Behind() {
			behind += fmt.Sprint(i, " ", summary.Group, " ")
		}
	}
	if behind != "" {
		counts, _ := p.unread.get(ctx, behind, 0, func(ctx context.Context) ([]int, error) { return p.reader.CountUnread(ctx, groups...), nil })
		for i, count := range first(counts, len(rows)) {
			rows[i].Unread = count
		}
	}
	return rows
}

type totals struct {
	Groups    int `json:"groups"`
	Unhealthy int `json:"unhealthy"`
	Changing  int `json:"changing"`
	Ready     int `json:"ready"`
	Target    int `json:"target"`
}

// overview is every group at one moment, the unhealthy first. It is never changed.
type overview struct {
	at     time.Time
	groups []status.Listed
	byName map[string]status.Listed
	totals totals
	// lastLine is the time of any group's last line of history.
	lastLine int64
}

func newOverview(groups []status.Listed) *overview {
	o := &overview{at: time.Now(), byName: make(map[string]status.Listed, len(groups)), totals: totals{Groups: len(groups)}}
	byHealth := map[string][]status.Listed{}
	for _, g := range groups {
		condition := g.Condition(g.Served, o.at)
		// A state that a later release has added sorts last.
		word := condition.Word
		if !slices.Contains(status.WorstFirst, word) {
			word = string(events.StateStable)
		}
		o.byName[g.Summary.Group], byHealth[word] = g, append(byHealth[word], g)
		// A pool's nodes are counted in its members.
		if !g.Pool() {
			o.totals.Ready += g.Ready
			o.totals.Target += g.Target
		}
		if !condition.Healthy {
			o.totals.Unhealthy++
		} else if !g.Paused && g.State != events.StateStable {
			o.totals.Changing++
		}
		if !g.History.At.IsZero() {
			o.lastLine = max(o.lastLine, g.History.At.UnixNano())
		}
	}
	for _, word := range status.WorstFirst {
		o.groups = append(o.groups, byHealth[word]...)
	}
	return o
}

func (p *Page) overview(ctx context.Context) (*overview, error) {
	if !p.store.Conn.IsConnected() {
		return nil, errNATSAway
	}
	if o := p.lastOverview(); o != nil && time.Since(o.at) < freshFor {
		return o, nil
	}
	select {
	case <-ctx.Done():
		return nil, errSlow
	case done := <-p.refreshes.DoChan("", func() (any, error) { return nil, p.refresh() }):
		return p.lastOverview(), done.Err
	}
}

func (p *Page) lastOverview() *overview {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.latest
}

func (p *Page) refresh() error {
	groups, err := p.follower.List(p.ctx)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return errNoStreams
	}
	if err != nil {
		return fmt.Errorf("read the groups: %w", err)
	}
	o := newOverview(groups)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.latest = o
	return nil
}

// viewer tells the page whose data it shows, and the gateway's time, since the browser's clock may be wrong.
type viewer struct {
	Namespace events.Namespace `json:"namespace"`
	Source    string           `json:"source"`
	Now       time.Time        `json:"now"`
}

func (p *Page) viewer(source string) viewer {
	return viewer{Namespace: p.store.Namespace, Source: source, Now: time.Now()}
}

// groupList is one page of the groups that match a search.
type groupList struct {
	viewer
	Totals  totals `json:"totals"`
	Matches int    `json:"matches"`
	Page    int    `json:"page"`
	Pages   int    `json:"pages"`
	Rows    []row  `json:"rows"`
}

func (p *Page) list(ctx context.Context, query url.Values, who status.Viewer) (groupList, error) {
	page, err := strconv.Atoi(cmp.Or(query.Get("page"), "1"))
	if err != nil || page < 1 {
		return groupList{}, fmt.Errorf("%w: page must be a whole number from 1", errBadQuery)
	}
	o, err := p.overview(ctx)
	if err != nil {
		return groupList{}, err
	}
	rows := search(o.groups, query.Get("q"))
	pages := max(1, (len(rows)+pageSize-1)/pageSize)
	page = min(page, pages)
	return groupList{
		viewer: p.viewer(who.Source), Totals: o.totals, Matches: len(rows), Page: page, Pages: pages,
		Rows: p.rows(ctx, first(rows[(page-1)*pageSize:], pageSize), who),
	}, nil
}

// search keeps the groups that have every word in their name, account, provider or health.
func search(groups []status.Listed, text string) []status.Listed {
	words := slices.Compact(slices.Sorted(strings.FieldsSeq(strings.ToLower(text))))
	if len(words) == 0 {
		return groups
	}
	var found []status.Listed
	now := time.Now()
	for _, g := range groups {
		about := strings.ToLower(g.Summary.Group + " " + g.Account + " " + g.Provider + " " + g.Condition(g.Served, now).Word)
		if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(about, word) }) {
			found = append(found, g)
		}
	}
	return found
}
