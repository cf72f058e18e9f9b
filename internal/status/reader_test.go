package status_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/broker/clock"
	"github.com/scaler/scaler/internal/broker/membership"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/statustest"
	"github.com/scaler/scaler/test/rigs/storetest"
)

func put(t *testing.T, s *store.Store, name, record string) {
	t.Helper()
	_, err := s.Put(t.Context(), store.Groups, name, []byte(record), 0)
	storetest.Must(t, err)
}

// putSized stores a group that has yet to get its nodes.
func putSized(t *testing.T, s *store.Store, name string, base int) {
	t.Helper()
	g := statustest.Idle(name, 0)
	g.State, g.Base, g.Target = events.StateScaling, base, base
	statustest.Put(t, s, g)
}

// everyKind has a group that is live, one that is new, one from a later release, one that is retired, and a typo.
func everyKind(t *testing.T) *store.Store {
	_, s := storetest.Start(t)
	putSized(t, s, "live", 3)
	put(t, s, "retired", `{"format":1,"group":"retired","settings":{"account":"dev","max":9},"seen":true,"base":1,"epochs":[{"number":1}]}`)
	put(t, s, "newer", `{"format":99,"base":"of another type"}`)
	put(t, s, "typo", `{"format":1,"group":"typo"}`)
	_, err := membership.Join(t.Context(), membership.Options{
		Store: s, Clock: &clock.Clock{}, ID: "worker", Lease: time.Hour,
		Catalog: func() membership.Catalog { return membership.Catalog{"live": "a", "new": "b", "newer": "c"} },
	})
	storetest.Must(t, err)
	return s
}

var everyKindShown = []string{"live scaling 3 true", "new pending 0 true", "newer failing 0 true", "retired scaling 1 false"}

func line(name string, state events.GroupState, target int, served bool) string {
	return fmt.Sprintf("%s %s %d %t", name, state, target, served)
}

func TestReader(t *testing.T) {
	t.Parallel()
	d := status.NewReader(everyKind(t))
	statuses, err := d.Statuses(t.Context())
	storetest.Must(t, err)
	var got []string
	for _, s := range statuses {
		got = append(got, line(s.Group, s.State, s.Target, s.Served))
	}
	if !slices.Equal(got, everyKindShown) {
		t.Fatalf("the statuses are %q", got)
	}
	if cause := statuses[2].LastError; cause == nil || !strings.Contains(cause.Message, "format 99") {
		t.Errorf("the newer record's error is %+v", cause)
	}
	if names, err := d.Names(t.Context()); err != nil || !slices.Equal(names, []string{"live", "new", "newer", "retired"}) {
		t.Errorf("the groups are %q: %v", names, err)
	}
	for name, want := range map[string]error{
		"live": nil, "new": nil, "retired": nil, "newer": status.ErrNewer,
		"typo": status.ErrUnknownGroup, "absent": status.ErrUnknownGroup, "*": status.ErrUnknownGroup,
	} {
		if _, err := d.Status(t.Context(), name); !errors.Is(err, want) {
			t.Errorf("the status of %s gave %v, want %v", name, err, want)
		}
		if known, err := d.Known(t.Context(), name); err != nil || known == errors.Is(want, status.ErrUnknownGroup) {
			t.Errorf("%s is known: %t, %v", name, known, err)
		}
	}
}

func summed(t *testing.T, follower *status.Follower) (lines []string) {
	t.Helper()
	summaries, err := follower.List(t.Context())
	storetest.Must(t, err)
	for _, s := range summaries {
		lines = append(lines, line(s.Summary.Group, s.State, s.Target, s.Served))
	}
	return lines
}

func TestAFollowerReadsOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	s := everyKind(t)
	follower := status.NewReader(s).Follow(nil)
	if got := summed(t, follower); !slices.Equal(got, everyKindShown) {
		t.Fatalf("the summaries are %q", got)
	}
	for i := range 100 {
		putSized(t, s, fmt.Sprint("pool-", i), 1)
	}
	if got := summed(t, follower); len(got) != 104 {
		t.Fatalf("there are %d summaries", len(got))
	}

	putSized(t, s, "live", 7)
	before := s.Conn.Stats().OutMsgs
	if got := summed(t, follower)[0]; got != "live scaling 7 true" {
		t.Errorf("after a change, the summary is %q", got)
	}
	if reads := s.Conn.Stats().OutMsgs - before; reads > 10 {
		t.Errorf("one change took %d reads", reads)
	}
}

func TestAFollowerStartsOverWithTheStream(t *testing.T) {
	t.Parallel()
	_, s := storetest.Start(t)
	follower := status.NewReader(s).Follow(nil)
	putSized(t, s, "old", 1)
	summed(t, follower)
	storetest.Remake(t, s, s.StateStream())
	putSized(t, s, "a", 1)
	put(t, s, "b", "{broken")
	if got := summed(t, follower); !slices.Equal(got, []string{"a scaling 1 false", "b failing 0 false"}) {
		t.Errorf("the summaries are %q", got)
	}
}
