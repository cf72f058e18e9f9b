package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
)

var causes = map[events.Cause]string{
	events.CauseRequested:   "a request took it",
	events.CauseReleased:    "its claim was released or shrank",
	events.CauseExpired:     "its claim ran out",
	events.CauseDone:        "it said that its work was over",
	events.CauseSurplus:     "nobody needed it",
	events.CauseRolled:      "a roll replaced it",
	events.CauseMaxAge:      "it was older than maxAge",
	events.CauseBootTimeout: "it was not ready in time",
	events.CauseUnhealthy:   "it was silent, stopped or failed",
	events.CauseInterrupted: "the cloud took it back",
	events.CauseOutside:     "it was deleted outside scaler, or forgotten",
	events.CauseFailed:      "it failed before it was put to use",
}

// story prints entries for people, as they come.
type story struct {
	*printer
	query client.HistoryQuery
	// lives are those that are told from their creation, and have not ended. It is nil if entries are left out of them.
	lives map[string]*life
	// width is that of the longest id so far.
	width int
}

type life struct {
	// last is when its present stretch began, and cost that of the earlier ones.
	created, last time.Time
	price, cost   float64
	holder        string
	adopted       bool
}

func newStory(p *printer, query client.HistoryQuery) *story {
	s := &story{printer: p, query: query}
	if query.Source == "" && query.Claim == "" {
		s.lives = map[string]*life{}
	}
	return s
}

func (s *story) gap(gap events.HistoryGap) {
	// No life can be summed up across it.
	clear(s.lives)
	s.linef("-- %s", describeGap(gap))
}

func (s *story) tell(e *events.HistoryEntry) {
	id := e.Node
	if e.Group != s.query.Group {
		// A pool has only a part of each life.
		id, s.lives = e.Group+"/"+e.Node, nil
	}
	l := s.lives[e.Node]
	if l != nil && !e.Since.IsZero() {
		l.last, l.price, l.cost, l.holder = e.Time, e.Price, l.cost+e.Time.Sub(e.Since).Hours()*e.Price, ""
	}
	text, stretch := "", lasting(e.Time.Sub(e.Since))
	switch e.Kind {
	case events.ChangeCreated:
		if e.Name != "" {
			text = "as " + e.Name
		}
		if e.Claim != "" {
			text += " for " + holder(e)
		}
		if e.Cause == events.CauseOutside {
			text += " outside scaler, and adopted"
		}
		if text = strings.TrimLeft(text+sender(e), ", "); s.lives != nil {
			s.lives[e.Node] = &life{created: e.Time, last: e.Time, adopted: e.Cause == events.CauseOutside}
		}
	case events.ChangeReady:
		if l != nil && !l.adopted && e.Time.After(l.created) {
			text = "after booting for " + lasting(e.Time.Sub(l.created))
		}
	case events.ChangeHeld:
		if text = "by " + holder(e) + sender(e); len(e.Labels) > 0 {
			text += "; " + joinLabels(e.Labels)
		}
		if l != nil {
			l.holder = holder(e)
		}
	case events.ChangeFreed:
		text = fmt.Sprintf("from %s after %s: %s%s", holder(e), stretch, why(e.Cause), sender(e))
	case events.ChangeRemoved:
		text = "because " + why(e.Cause) + sender(e)
		delete(s.lives, e.Node)
	}
	s.width = max(s.width, len(id))
	s.linef("%s", strings.TrimRight(fmt.Sprintf("%s  %-*s  %-7s  %s", localTime(e.Time), s.width, id, e.Kind, text), " "))
	if e.Kind == events.ChangeRemoved && l != nil && s.query.Node != "" {
		s.linef("%s%s lived %s%s.", e.Node, kindOf(e.InstanceType), lasting(e.Time.Sub(l.created)), l.bill(e.Time))
	}
}

// end sums up a machine that was asked for and is still there.
func (s *story) end() {
	if s.query.Node == "" || !s.query.Until.IsZero() {
		return
	}
	now := time.Now()
	for _, id := range slices.Sorted(maps.Keys(s.lives)) {
		l := s.lives[id]
		text := fmt.Sprintf("%s is still there after %s, held by %s for %s", id, lasting(now.Sub(l.created)), cmp.Or(l.holder, "nobody"), lasting(now.Sub(l.last)))
		// Entries name a price only once a stretch has ended.
		if l.last.After(l.created) {
			text += l.bill(now)
		}
		s.linef("%s.", text)
	}
}

func (l *life) bill(until time.Time) string {
	if l.price == 0 {
		return "; it has no price"
	}
	return fmt.Sprintf("; at %g an hour, its estimated cost is %s", l.price, amount(l.cost+until.Sub(l.last).Hours()*l.price))
}

func kindOf(instanceType string) string {
	if instanceType == "" {
		return ""
	}
	return " (" + instanceType + ")"
}

func why(cause events.Cause) string {
	if causes[cause] == "" {
		return cmp.Or(string(cause), "no cause is known")
	}
	return fmt.Sprintf("%s (%s)", causes[cause], cause)
}

func holder(e *events.HistoryEntry) string {
	if e.Claim == "" {
		return "the base"
	}
	return fmt.Sprintf("claim %s of %s", e.Claim, e.Source) + inPool(e.Pool)
}

// sender names the request behind an entry, if there was one.
func sender(e *events.HistoryEntry) string {
	if e.Request == "" {
		return ""
	}
	return fmt.Sprintf(", on request %s from %s", e.Request, cmp.Or(e.By, e.Source))
}
