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

	"github.com/scaler/scaler/internal/directory"
	"github.com/scaler/scaler/pkg/events"
)

const (
	// freshFor is how long every browser is answered from one reading.
	freshFor = time.Second
	pageSize = 50
)

var (
	errBadPage   = errors.New("page must be a whole number from 1")
	errNoStreams = errors.New("it has no streams for this namespace yet; a worker creates them")
	errSlow      = errors.New("still waiting for the groups' records")
)

// The health of a group is its state, unless one of these says more.
const (
	unreadable = "unreadable"
	unserved   = "unserved"
	held       = "held"
	paused     = "paused"
	short      = "short"
)

var (
	unhealthy  = []string{string(events.StateFailing), held, unreadable, unserved, short}
	changing   = []string{string(events.StateUpdating), string(events.StateScaling), string(events.StatePending)}
	worstFirst = slices.Concat(unhealthy, []string{paused}, changing, []string{string(events.StateStable)})
)

type row struct {
	directory.Summary
	Health string `json:"health"`
}

func newRow(s directory.Summary) row {
	health := string(s.State)
	switch {
	case s.Unreadable:
		health = unreadable
	case !s.Served:
		health = unserved
	case s.Held:
		health = held
	case s.State == events.StateFailing:
	case s.Paused:
		health = paused
	case s.State == events.StateStable && s.Ready < s.Target:
		health = short
	}
	return row{Summary: s, Health: health}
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
	rows   []row
	byName map[string]row
	totals totals
}

func newOverview(summaries []directory.Summary) *overview {
	o := &overview{at: time.Now(), byName: make(map[string]row, len(summaries)), totals: totals{Groups: len(summaries)}}
	byHealth := map[string][]row{}
	for _, summary := range summaries {
		r := newRow(summary)
		o.byName[r.Group], byHealth[r.Health] = r, append(byHealth[r.Health], r)
		o.totals.Ready += r.Ready
		o.totals.Target += r.Target
		if slices.Contains(unhealthy, r.Health) {
			o.totals.Unhealthy++
		} else if slices.Contains(changing, r.Health) {
			o.totals.Changing++
		}
	}
	for _, health := range worstFirst {
		o.rows = append(o.rows, byHealth[health]...)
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
	summaries, err := p.index.Summaries(p.ctx)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return errNoStreams
	}
	if err != nil {
		return fmt.Errorf("read the groups: %w", err)
	}
	o := newOverview(summaries)
	p.history.sample(o)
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

func (p *Page) list(ctx context.Context, query url.Values, source string) (groupList, error) {
	page, err := strconv.Atoi(cmp.Or(query.Get("page"), "1"))
	if err != nil || page < 1 {
		return groupList{}, errBadPage
	}
	o, err := p.overview(ctx)
	if err != nil {
		return groupList{}, err
	}
	rows := search(o.rows, query.Get("q"))
	pages := max(1, (len(rows)+pageSize-1)/pageSize)
	page = min(page, pages)
	return groupList{
		viewer: p.viewer(source), Totals: o.totals, Matches: len(rows), Page: page, Pages: pages,
		Rows: append([]row{}, rows[(page-1)*pageSize:min(len(rows), page*pageSize)]...),
	}, nil
}

// search keeps the rows that have every word in their name, account, provider or health.
func search(rows []row, text string) []row {
	words := slices.Compact(slices.Sorted(strings.FieldsSeq(strings.ToLower(text))))
	if len(words) == 0 {
		return rows
	}
	var found []row
	for _, r := range rows {
		about := strings.ToLower(r.Group + " " + r.Account + " " + r.Provider + " " + r.Health)
		if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(about, word) }) {
			found = append(found, r)
		}
	}
	return found
}
