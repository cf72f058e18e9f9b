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

// row is what the list of groups shows of one.
type row struct {
	Group    string            `json:"group"`
	Account  string            `json:"account"`
	Provider string            `json:"provider"`
	State    events.GroupState `json:"state"`
	Served   bool              `json:"served"`
	Held     bool              `json:"held"`
	Paused   bool              `json:"paused"`
	Max      int               `json:"max"`
	Target   int               `json:"target"`
	Ready    int               `json:"ready"`
	Open     int               `json:"open"`
	// Fault is why the group is failing, or why its record is unreadable.
	Fault      string `json:"fault,omitempty"`
	Unreadable bool   `json:"unreadable,omitempty"`
	Health     string `json:"health"`
	// Written is zero while the group has no record that can be read.
	Written time.Time `json:"-"`
}

func newRow(g status.Listed) row {
	s := row{
		Group: g.Summary.Group, Account: g.Account, Provider: g.Provider, State: g.State, Served: g.Served, Held: g.Held, Paused: g.Paused,
		Max: g.Max, Target: g.Target, Ready: g.Ready, Open: g.Open, Unreadable: g.Unreadable != nil, Written: g.Written,
	}
	if g.State == events.StateFailing && g.LastError != nil {
		s.Fault = g.LastError.Message
	}
	if g.Unreadable != nil {
		s.Fault = strings.TrimPrefix(s.Fault, "group "+s.Group+": ")
	}
	s.Health = string(s.State)
	switch {
	case s.Unreadable:
		s.Health = unreadable
	case !s.Served:
		s.Health = unserved
	case s.Held:
		s.Health = held
	case s.State == events.StateFailing:
	case s.Paused:
		s.Health = paused
	case s.State == events.StateStable && s.Ready < s.Target:
		s.Health = short
	}
	return s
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

func newOverview(groups []status.Listed) *overview {
	o := &overview{at: time.Now(), byName: make(map[string]row, len(groups)), totals: totals{Groups: len(groups)}}
	byHealth := map[string][]row{}
	for _, group := range groups {
		r := newRow(group)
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
	groups, err := p.follower.List(p.ctx)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return errNoStreams
	}
	if err != nil {
		return fmt.Errorf("read the groups: %w", err)
	}
	o := newOverview(groups)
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
