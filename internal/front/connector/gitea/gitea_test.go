package gitea

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/front/connector"
	"github.com/scaler/scaler/test/rigs/proctest"
)

const token = "0123456789abcdef"

func open(t *testing.T, serve http.HandlerFunc) *System {
	server, file := httptest.NewServer(serve), filepath.Join(t.TempDir(), "token")
	t.Cleanup(server.Close)
	proctest.Must(t, os.WriteFile(file, []byte("\ufeff"+token+"\r\n"), 0o600))
	s, err := New(Options{
		URL: server.URL + "/", Scope: "orgs/acme", Labels: []string{"vm", "node:docker://node:22"}, TokenFile: connector.SecretFile(file),
		Max: 100, RunnerPrefix: "ours-", HTTP: server.Client(),
	})
	proctest.Must(t, err)
	return s
}

// page answers as a Gitea that always pages, by twos.
func page[T item](w http.ResponseWriter, r *http.Request, kind string, all []T) {
	number, _ := strconv.Atoi(r.FormValue("page"))
	from := min(2*max(number-1, 0), len(all))
	items, _ := json.Marshal(all[from:min(from+2, len(all))])
	_, _ = fmt.Fprintf(w, `{"total_count":%d,%q:%s}`, len(all), kind, items)
}

func TestDemandIsTheJobsThatOurRunnersCanTakeOrHave(t *testing.T) {
	vm := []string{"vm"}
	jobs := map[string][]job{
		"queued":      {{ID: 1, Labels: []string{"vm", "gpu"}}, {ID: 2, Labels: vm}, {ID: 3, Labels: vm}, {ID: 4, Labels: vm}, {ID: 5, Labels: []string{"node", "vm"}}},
		"in_progress": {{ID: 2, RunnerName: "ours-a"}, {ID: 3, RunnerName: "theirs"}, {ID: 6, RunnerName: "ours-b"}},
	}
	s := open(t, func(w http.ResponseWriter, r *http.Request) { page(w, r, "jobs", jobs[r.FormValue("status")]) })
	if demand, err := s.Demand(t.Context()); demand != 4 || err != nil {
		t.Errorf("%d, %v; want jobs 2, 4, 5 and 6", demand, err)
	}
}

func TestAnIdleRunnerIsStalledOnlyWhileAJobWaitsForIt(t *testing.T) {
	for label, want := range map[string][]int64{"vm": {1}, "gpu": nil} {
		s := open(t, func(w http.ResponseWriter, r *http.Request) {
			if status := r.FormValue("status"); status != "" {
				page(w, r, "jobs", map[string][]job{"queued": {{ID: 1, Labels: []string{label}}}, "in_progress": {{ID: 2, RunnerID: 2}}}[status])
				return
			}
			page(w, r, "runners", []runner{{ID: 1, Name: "ours-a", Status: "idle"}, {ID: 2, Status: "idle"}, {ID: 3, Status: "offline"}})
		})
		runners, err := s.Runners(t.Context(), "")
		runners = slices.DeleteFunc(runners, func(r connector.Runner) bool { return !r.Stalled })
		if err != nil || !slices.EqualFunc(runners, want, func(r connector.Runner, id int64) bool { return r.ID == id }) {
			t.Errorf("beside a job for %s, these are stalled: %v, %v", label, runners, err)
		}
	}
}

func TestNonsenseIsNeverAnEmptyListAndNoErrorHasTheToken(t *testing.T) {
	for body, status := range map[string]int{
		"": 200, "null": 200, "{}": 200, "[]": 200, "<html>Sign in</html>": 200, `{"total_count":0}`: 200, `{"total_count":null,"jobs":[],"runners":[]}`: 200,
		`{"total_count":3,"jobs":[],"runners":[]}`: 200, `{"total_count":1,"jobs":[{}],"runners":[{}]}`: 200, `{"total_count":0,"jobs":[`: 200,
		`{"total_count":0,"jobs":[],"runners":[]}`: 502, `{"message":"no token ` + token + `"}`: 403, "gone": 404,
	} {
		s := open(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = w.Write([]byte(body))
		})
		_, demand := s.Demand(t.Context())
		_, runners := s.Runners(t.Context(), "a")
		_, register := s.Register(t.Context(), "a")
		for i, err := range []error{demand, runners, register, s.Remove(t.Context(), connector.Runner{ID: 1}), s.Check(t.Context())} {
			if err == nil || strings.Contains(err.Error(), token) {
				t.Errorf("call %d, answered with %d %s: %v", i, status, body, err)
			}
		}
	}
}

func TestAListWhosePagesShiftIsReadAgain(t *testing.T) {
	for shifts, want := range map[int32]int{1: 3, 99: 0} {
		var reads atomic.Int32
		s := open(t, func(w http.ResponseWriter, r *http.Request) {
			all := []runner{{ID: 1}, {ID: 2}, {ID: 3}}
			if r.FormValue("page") == "2" && reads.Add(1) <= shifts {
				slices.Reverse(all)
			}
			page(w, r, "runners", all)
		})
		if runners, err := s.Runners(t.Context(), ""); len(runners) != want || (err == nil) != (want > 0) {
			t.Errorf("after %d shifts: %v, %v", shifts, runners, err)
		}
	}
}

func TestARunnerIsDeletedOnlyIfItHasNoJobAndNoneToFetch(t *testing.T) {
	waiting := []job{{ID: 1, Labels: []string{"vm"}}}
	for name, c := range map[string]struct {
		queued, running     []job
		now                 runner
		late, busy, deleted bool
	}{
		"idle":                          {running: []job{{ID: 1, RunnerID: 8}}, deleted: true},
		"it has only just taken a job":  {running: []job{{ID: 1}, {ID: 2}, {ID: 3, RunnerID: 7}}, busy: true},
		"it reports on a job":           {now: runner{Busy: true}, busy: true},
		"a job waits":                   {queued: waiting},
		"a job waits that it never got": {queued: waiting, late: true, deleted: true},
		"a job waits, but it is away":   {queued: waiting, now: runner{Status: "offline"}, deleted: true},
	} {
		var deleted atomic.Bool
		c.now.ID = 7
		s := open(t, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Method == http.MethodDelete:
				deleted.Store(true)
				w.WriteHeader(http.StatusNoContent)
			case strings.HasSuffix(r.URL.Path, "/7"):
				_ = json.NewEncoder(w).Encode(c.now)
			default:
				page(w, r, "jobs", map[string][]job{"queued": c.queued, "in_progress": c.running}[r.FormValue("status")])
			}
		})
		if c.late {
			s.spared.Store(c.now.ID, time.Now().Add(-pickUpTime))
		}
		if err := s.Remove(t.Context(), connector.Runner{ID: 7}); deleted.Load() != c.deleted || (err == nil) != c.deleted || errors.Is(err, connector.ErrBusy) != c.busy {
			t.Errorf("%s: deleted is %t, with %v", name, deleted.Load(), err)
		}
	}
}
