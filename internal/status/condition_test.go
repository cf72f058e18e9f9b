package status_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/statustest"
	"github.com/scaler/scaler/test/rigs/storetest"
)

func TestTheConditionNamesItsCause(t *testing.T) {
	t.Parallel()
	now := time.Now()
	soldOut := []events.SoldOutStatus{{Spec: "spec", Until: now.Add(time.Minute)}, {Spec: "lapsed", Until: now}}
	for _, c := range []struct {
		word, cause string
		change      func(*status.Group)
	}{
		{"stable", "", func(g *status.Group) { g.Specs, g.SoldOut = 2, soldOut }},
		{"paused", "", func(g *status.Group) { g.Paused, g.Ready = true, 1 }},
		{"stable", "has gaps: 7", func(g *status.Group) { g.History.Missed = 7 }},
		{"short", "only 1 of 2 nodes", func(g *status.Group) { g.Ready = 1 }},
		{"degraded", "sold out: the main spec", func(g *status.Group) { g.Specs, g.SoldOut = 1, soldOut }},
		{"degraded", "no such image", func(g *status.Group) {
			g.Specs, g.SoldOut, g.LastError = 1, soldOut, &events.ErrorStatus{Message: "no such image"}
		}},
		{"degraded", "failed: quota", func(g *status.Group) { g.LastFailed = &events.FailedRequest{ID: "a", Reason: events.Quota} }},
		{"degraded", "removal of 2 nodes", func(g *status.Group) { g.Paused, g.Health.FailedRemovals = true, 2 }},
		{"degraded", "epoch 1 keep failing", func(g *status.Group) { g.State, g.Health.RollFailures = events.StateUpdating, 2 }},
		{"degraded", "has halted", func(g *status.Group) { g.State, g.Health.RollHalted = events.StateUpdating, true }},
		{"degraded", "1 node stopped checking in", func(g *status.Group) { g.Health.Unhealthy, g.Health.Silent = 1, 1 }},
		{"stable", "cannot be stored", func(g *status.Group) { g.History.Stuck = true }},
		{"failing", "the brake is on", func(g *status.Group) { g.State, g.Health.Braked = events.StateFailing, true }},
		{"failing", "no gateway", func(g *status.Group) { g.State, g.Health.NoGateway = events.StateFailing, true }},
		{"failing", "3 boots", func(g *status.Group) { g.State, g.Health.FailedBoots, g.Health.NextBoot = events.StateFailing, 3, now }},
		{"failing", "no cores", func(g *status.Group) {
			g.State, g.LastError = events.StateFailing, &events.ErrorStatus{Message: "no cores"}
		}},
	} {
		g := statustest.Idle("g", 2)
		c.change(g)
		got := g.Condition(true, now)
		if got.Word != c.word || got.Healthy != (c.word == "stable" || c.word == "paused") || len(got.Troubles) != min(len(c.cause), 1) ||
			(c.cause != "" && !strings.Contains(got.Troubles[0].Message, c.cause)) {
			t.Errorf("want %s for %q, got %+v", c.word, c.cause, got)
		}
	}
}

func TestOnlyItsSourceAndAdminsReadTheLastFailure(t *testing.T) {
	t.Parallel()
	g := statustest.Idle("g", 1)
	g.Rules.Admins = []string{"ops"}
	g.LastFailed = &events.FailedRequest{ID: "covert-id", Source: "covert", Reason: events.Limit, Message: "covert plan"}
	described := g.Status(true, time.Now())
	for viewer, want := range map[status.Viewer]bool{
		{}: true, {Source: "covert", Confined: true}: true, {Source: "ops", Confined: true}: true, {Source: "web"}: false, {Source: "web", Confined: true}: false,
	} {
		shown, err := json.Marshal(viewer.See(described))
		storetest.Must(t, err)
		if strings.Contains(string(shown), "covert") != want || !strings.Contains(string(shown), "failed: limit") {
			t.Errorf("%+v sees %s", viewer, shown)
		}
	}
}

func TestUnreadRequestsAreCountedInAStreamThatWasRestored(t *testing.T) {
	t.Parallel()
	_, s := storetest.Start(t)
	for _, group := range []string{"g", "g", "other", "g", "g", "g"} {
		_, err := storetest.JetStream(t, s).Publish(t.Context(), s.Namespace.RequestSubject(group, "web"), []byte("{}"))
		storetest.Must(t, err)
	}
	second, err := s.RequestFrom(t.Context(), 2)
	storetest.Must(t, err)
	for cursor, want := range map[status.Cursor]int{{}: 5, {Sequence: 2, Time: second.Time}: 3, {Sequence: 900, Time: second.Time}: 3, {Sequence: 900}: 5} {
		g := statustest.Idle("g", 0)
		g.Cursor = cursor
		if got := status.NewReader(s).CountUnread(t.Context(), status.Listed{Group: g})[0]; got != want {
			t.Errorf("%d are unread after %+v, want %d", got, cursor, want)
		}
	}
}
