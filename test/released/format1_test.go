package released

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
)

// The work is what beginWork in ./capture left. Nothing here reads a record, so it holds for any later format.
func TestWorkStoredInFormat1IsFinished(t *testing.T) {
	s := open(t, "format1.json")
	before := s.inventory()
	for group, open := range map[string]int{"booting": 1, "draining": 1, "paused": 1, "full": 1, "rolling": 1, "parted": 0} {
		if status := s.status(group); len(status.Open) != open || status.Size != len(before[group]) {
			t.Errorf("with no worker, %s has the status %+v, want %d open requests and the nodes %v", group, status, open, before[group])
		}
	}
	s.startWorker(proctest.Patience)

	s.expectNodes("the boot's nodes", ids(s.await("booting", "default", "grow").Added), before["booting"])
	unread := s.await("parted", "default", "unread")
	s.resendAll()

	// Each group has now read the resent requests, and what waited for somebody still does.
	for group, id := range map[string]string{"draining": "shrink", "paused": "grow", "full": "second", "rolling": "roll"} {
		s.do(group, events.Request{Action: events.Add, DryRun: true})
		if open := s.status(group).Open; len(open) != 1 || open[0].ID != id {
			t.Errorf("%s has the open requests %+v, want %s", group, open, id)
		}
		s.expectNodes("the waiting group "+group, s.inventory()[group], before[group])
	}

	_, err := s.conn.Subscribe("scale.drain.*", func(msg *nats.Msg) { _ = msg.Respond([]byte(`{"status":"drained"}`)) })
	proctest.Must(t, err)
	s.do("paused", events.Request{Action: events.Resume})
	s.do("full", events.Request{Action: events.Release, Source: "ci", Name: "first"})
	released := ids(s.await("parted", "default", "job-2").Nodes)
	s.do("parted", events.Request{Action: events.Release, Name: "job-2", Nodes: released})
	shrink, grow := s.await("draining", "default", "shrink"), s.await("paused", "default", "grow")
	second, roll := s.await("full", "ci", "second"), s.await("rolling", "default", "roll")

	// The account's limit of 24 still counts the other groups, so this makes no node.
	tooMany, err := s.client.Do(proctest.Context(t), "paused", events.Request{Action: events.Add, Count: 10, Atomic: true})
	if err != nil || tooMany.Reason != events.Limit {
		t.Errorf("an add past the account's limit ended as %+v: %v", tooMany, err)
	}

	after, old := s.inventory(), ids(s.await("rolling", "default", "fill").Added)
	for group, size := range map[string]int{"booting": 2, "draining": 2, "paused": 3, "full": 2, "rolling": 3, "parted": 6} {
		if status := s.status(group); len(after[group]) != size || status.Target != size || len(status.Open) > 0 {
			t.Errorf("%s has the nodes %v and the status %+v, want %d nodes and no open request", group, after[group], status, size)
		}
	}
	s.expectNodes("booting", after["booting"], before["booting"])
	s.expectNodes("draining", append(ids(shrink.Removed), after["draining"]...), before["draining"])
	s.expectNodes("paused", after["paused"], append(ids(grow.Added), before["paused"]...))
	s.expectNodes("full", after["full"], before["full"])
	s.expectNodes("the claim that waited", ids(second.Nodes), before["full"])
	s.expectNodes("parted", append(released, after["parted"]...), append(ids(unread.Added), before["parted"]...))
	s.expectNodes("the roll's old nodes", ids(roll.Removed), old)
	s.expectNodes("the roll's new nodes", ids(roll.Added), after["rolling"])
	starts, err := os.ReadFile(filepath.Join(s.dir, "starts"))
	proctest.Must(t, err)
	s.expectNodes("started", strings.Fields(string(starts)), append(old, after["rolling"]...))

	for _, claim := range s.status("parted").Claims {
		s.expectNodes("the claim "+claim.Name, claim.Nodes, ids(s.await("parted", "default", claim.Name).Nodes))
	}
	if claims := s.status("parted").Claims; len(claims) != 5 {
		t.Errorf("parted has the claims %+v, want 5", claims)
	}
	s.expectOneResultEach()
}

// resendAll sends every stored request again, as it was.
func (s *site) resendAll() {
	for _, m := range s.stored("SCALE_REQUESTS") {
		_, err := s.conn.RequestWithContext(proctest.Context(s), m.Subject, []byte(m.Text))
		proctest.Must(s, err)
	}
}

// expectOneResultEach also checks that the stored results stand, and that no resend was taken for other content.
func (s *site) expectOneResultEach() {
	for _, m := range s.stored("SCALE_RESULTS") {
		want, err := events.DecodeResult([]byte(m.Text))
		proctest.Must(s, err)
		if got, err := s.client.Result(proctest.Context(s), want.Group, want.Source, want.ID); err != nil || !reflect.DeepEqual(got, want) {
			s.Errorf("%s now reads %+v: %v", m.Subject, got, err)
		}
	}
	js, err := s.conn.JetStream(nats.MaxWait(proctest.Patience))
	proctest.Must(s, err)
	results, err := js.StreamInfo("SCALE_RESULTS", &nats.StreamInfoRequest{SubjectsFilter: ">"})
	proctest.Must(s, err)
	answered := map[string]bool{}
	for subject := range results.State.Subjects {
		answered[strings.TrimSuffix(subject, filepath.Ext(subject))] = true
	}
	if uint64(len(answered)) != results.State.Msgs {
		s.Errorf("%d requests have the results %v", len(answered), results.State.Subjects)
	}
	progress, err := js.StreamInfo("SCALE_EVENTS", &nats.StreamInfoRequest{SubjectsFilter: ">"})
	proctest.Must(s, err)
	for subject := range progress.State.Subjects {
		if strings.HasSuffix(subject, ".conflict") || strings.HasSuffix(subject, ".drift") {
			s.Errorf("there is an event on %s", subject)
		}
	}
}

func (s *site) stored(stream string) []Message {
	return s.fixture.Streams[slices.IndexFunc(s.fixture.Streams, func(st Stream) bool { return st.Config.Name == stream })].Messages
}

func (s *site) do(group string, request events.Request) {
	s.Helper()
	result, err := s.client.Do(proctest.Context(s), group, request)
	if err != nil || result.Outcome != events.Completed {
		s.Fatalf("%s on %s ended as %+v: %v", request.Action, group, result, err)
	}
}

func (s *site) await(group, source, id string) events.Result {
	s.Helper()
	result, err := s.client.Wait(proctest.Context(s), client.Receipt{Group: group, Source: source, ID: id})
	if err != nil || result.Outcome != events.Completed {
		s.Fatalf("%s of %s ended as %+v: %v", id, group, result, err)
	}
	return result
}

func (s *site) status(group string) events.Status {
	s.Helper()
	status, err := s.client.Status(proctest.Context(s), group)
	proctest.Must(s, err)
	return status
}

func (s *site) inventory() map[string][]string {
	files, err := filepath.Glob(filepath.Join(s.dir, "*", "*.json"))
	proctest.Must(s, err)
	nodes := map[string][]string{}
	for _, file := range files {
		group := filepath.Base(filepath.Dir(file))
		nodes[group] = append(nodes[group], strings.TrimSuffix(filepath.Base(file), ".json"))
	}
	return nodes
}

func (s *site) expectNodes(what string, got, want []string) {
	s.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		s.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func ids(nodes []events.Node) (list []string) {
	for _, node := range nodes {
		list = append(list, node.ID)
	}
	return list
}
