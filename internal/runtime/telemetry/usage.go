package telemetry

import (
	"cmp"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/pkg/events"
)

const (
	baseHolder, idleHolder, otherHolder = "(base)", "(idle)", "(other)"
	// maxUnlisted bounds the sources with a tab that the group's configuration does not list, and maxHolderBytes all names.
	maxUnlisted, maxHolderBytes = 32, 128
)

var (
	nodeSeconds = describe("scaler_group_node_seconds_total", "Time that the group's machines have lived, by who held them.", "group", "holder")
	nodeCost    = describe("scaler_group_cost_total", "Estimated cost of that time, at configured and Spot prices.", "group", "holder")
)

// usage meters a group's machines. A turn costs what it changed, and a scrape one sum for each holder.
type usage struct {
	mu sync.Mutex
	// epoch is the zero of every tab's time, and tenure tells when the record was loaded anew.
	epoch, tenure time.Time
	tabs          map[string]*tab
	unlisted      int
	open          map[string]stretch
	// ending has the nodes whose lives seem to be over, which the history says only once they are gone.
	ending map[string]bool
	// missed is the record's count of lost entries.
	missed uint64
}

// stretch is one node's time on one tab. Until is zero while it runs.
type stretch struct {
	tab         *tab
	price       float64
	from, until time.Time
}

// tab is what one holder has used.
type tab struct{ seconds, cost counter }

// counter is at fixed + rate × time. It may learn late that a life has ended, and then stands still rather than fall.
type counter struct{ fixed, rate, shown float64 }

func (c *counter) read(at float64) float64 {
	c.shown = max(c.shown, c.fixed+c.rate*at)
	return c.shown
}

// book puts a stretch on its tab, or with a sign of -1 takes it off.
func (u *usage) book(s stretch, sign float64) {
	fixed, rate := u.epoch.Sub(s.from).Seconds(), 1.0
	if !s.until.IsZero() {
		fixed, rate = max(s.until.Sub(s.from).Seconds(), 0), 0
	}
	seconds, cost, price := &s.tab.seconds, &s.tab.cost, s.price/time.Hour.Seconds()
	seconds.fixed, seconds.rate = seconds.fixed+sign*fixed, seconds.rate+sign*rate
	cost.fixed, cost.rate = cost.fixed+sign*fixed*price, cost.rate+sign*rate*price
	if seconds.rate == 0 {
		cost.rate = 0 // not what rounding has left
	}
}

// endAt moves the end of a node's open stretch.
func (u *usage) endAt(id string, until time.Time) {
	s, open := u.open[id]
	if !open || s.until.Equal(until) {
		return
	}
	u.book(s, -1)
	s.until = until
	u.book(s, 1)
	if u.open[id], u.ending[id] = s, true; until.IsZero() {
		delete(u.ending, id)
	}
}

func (u *usage) close(id string, at time.Time) {
	u.endAt(id, at)
	delete(u.open, id)
	delete(u.ending, id)
}

func (u *usage) begin(turn *Turn, n *fleet.Node, from time.Time) {
	if _, open := u.open[n.ID]; open || n.Stretch.IsZero() {
		return
	}
	var source *string
	if claim := turn.Demand.Claim(n.Holder); claim != nil {
		source = &claim.Source
	}
	s := stretch{tab: u.tabOf(turn, n.Phase == fleet.Held, source), price: n.Price, from: from}
	u.open[n.ID] = s
	u.book(s, 1)
}

// tabOf takes a nil source for the base.
func (u *usage) tabOf(turn *Turn, held bool, source *string) *tab {
	holder := idleHolder
	switch {
	case !held:
	case source == nil:
		holder = baseHolder
	case u.admit(turn, *source):
		holder = *source
	default:
		holder = otherHolder
	}
	if u.tabs[holder] == nil {
		u.tabs[holder] = new(tab)
	}
	return u.tabs[holder]
}

// admit says whether a source gets a tab of its own, and takes a place for it if it needs one.
func (u *usage) admit(turn *Turn, source string) bool {
	if strings.HasPrefix(source, "(") || len(source) > maxHolderBytes || !utf8.ValidString(source) {
		return false
	}
	if _, listed := turn.Settings.Sources[source]; listed || turn.Settings.Admin(source) || u.tabs[source] != nil {
		return true
	}
	if u.unlisted == maxUnlisted {
		return false
	}
	u.unlisted++
	return true
}

// turned returns how many entries the turn has lost.
func (u *usage) turned(turn *Turn) (missed uint64) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.tabs == nil || !u.tenure.Equal(turn.Since) {
		u.load(turn)
	} else {
		u.follow(turn)
	}
	for id := range u.ending {
		u.endAt(id, turn.Fleet.Node(id).End())
	}
	for _, n := range turn.Fleet.Astir() {
		if end := n.End(); !end.IsZero() {
			u.endAt(n.ID, end)
		}
	}
	missed, u.missed = turn.Chronicle.Missed-u.missed, turn.Chronicle.Missed
	return missed
}

// load counts from now, since what came before is in another worker's counters or already in these.
func (u *usage) load(turn *Turn) {
	if u.tabs == nil {
		u.epoch, u.tabs, u.open, u.ending = turn.Now, map[string]*tab{}, map[string]stretch{}, map[string]bool{}
	}
	u.tenure, u.missed = turn.Since, turn.Chronicle.Missed
	for id, s := range u.open {
		u.close(id, cmp.Or(s.until, turn.Now))
	}
	for _, n := range turn.Fleet.All() {
		u.begin(turn, n, turn.Now)
	}
}

func (u *usage) follow(turn *Turn) {
	for i := range turn.History {
		e := &turn.History[i]
		if _, open := u.open[e.Node]; open && !e.Since.IsZero() {
			u.close(e.Node, e.Time)
		} else if e.Time.After(e.Since) && !e.Since.IsZero() {
			// It began within this turn.
			var source *string
			if e.Claim != "" {
				source = &e.Source
			}
			u.book(stretch{u.tabOf(turn, e.Kind == events.ChangeFreed, source), e.Price, e.Since, e.Time}, 1)
		}
	}
	for i := range turn.History {
		if n := turn.Fleet.Node(turn.History[i].Node); n != nil {
			u.begin(turn, n, n.Stretch)
		}
	}
}

// metrics reads the counters. They are sent without the lock, which a turn waits for.
func (u *usage) metrics(group string, now time.Time) (metrics []prometheus.Metric) {
	u.mu.Lock()
	defer u.mu.Unlock()
	at := now.Sub(u.epoch).Seconds()
	for holder, tab := range u.tabs {
		metrics = append(metrics, total(nodeSeconds, tab.seconds.read(at), group, holder))
		if cost := tab.cost.read(at); cost > 0 {
			metrics = append(metrics, total(nodeCost, cost, group, holder))
		}
	}
	return metrics
}

func total(desc *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.CounterValue, value, labels...)
}
