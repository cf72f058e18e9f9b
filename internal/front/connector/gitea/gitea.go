// Package gitea is the protocol of Gitea Actions, from Gitea 1.25 on.
package gitea

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/scaler/scaler/internal/front/connector"
)

// pickUpTime is several times as long as a runner takes to fetch a job that it can run.
const pickUpTime = 30 * time.Second

var (
	scopeForm = regexp.MustCompile(`^(admin|user|orgs/\w[\w.-]*|repos/\w[\w.-]*/[\w.-]*\w[\w.-]*)$`)
	// labelPlace is the end of a label that says where its jobs run. Only the runner reads it.
	labelPlace = regexp.MustCompile(`:(host|docker)(:.*)?$`)
)

// Options are a connector's keys.
type Options struct {
	URL, Scope string
	Labels     []string
	TokenFile  connector.SecretFile
	// Max is where counting may stop, and RunnerPrefix begins the names of the connector's runners.
	Max          int
	RunnerPrefix string
	HTTP         *http.Client
}

// System is a [connector.System].
type System struct {
	Options
	labelNames []string
	runners    *connector.Shared[[]runner]
	work       *connector.Shared[work]
	// spared has, by runner's id, when its removal was first put off.
	spared sync.Map
}

type job struct {
	ID         int64    `json:"id"`
	Labels     []string `json:"labels"`
	RunnerID   int64    `json:"runner_id"`
	RunnerName string   `json:"runner_name"`
}

type runner struct {
	ID     int64  `json:"id"`
	Name   string `json:"name"`
	Status string `json:"status"`
	// Busy is set while it reports on a job, which it begins some time after it has taken that.
	Busy bool `json:"busy"`
}

func (j job) key() int64    { return j.ID }
func (r runner) key() int64 { return r.ID }

// work is whether a job waits that our runners could take, and the jobs that run.
type work struct {
	waiting bool
	running []job
}

func (w work) has(runner int64) bool {
	return slices.ContainsFunc(w.running, func(j job) bool { return j.RunnerID == runner })
}

// New contacts nothing.
func New(options Options) (*System, error) {
	s := &System{Options: options}
	s.URL, s.Scope = strings.TrimSuffix(strings.TrimRight(s.URL, "/"), "/api/v1"), strings.Trim(s.Scope, "/")
	var faults []error
	if u, err := url.Parse(s.URL); err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil || u.RawQuery+u.Fragment != "" {
		faults = append(faults, errors.New("url must be Gitea's own address, such as https://git.example.com, with no login or query"))
	}
	if !scopeForm.MatchString(s.Scope) {
		faults = append(faults, errors.New("scope must be orgs/NAME, repos/OWNER/NAME, user or admin"))
	}
	for _, label := range s.Labels {
		s.labelNames = append(s.labelNames, labelPlace.ReplaceAllString(label, ""))
	}
	if len(s.Labels) == 0 || slices.ContainsFunc(s.labelNames, func(name string) bool { return name == "" || strings.Contains(name, ",") }) {
		faults = append(faults, errors.New("labels must list what workflows give as runs-on, such as [vm, linux]"))
	}
	if s.TokenFile == "" {
		faults = append(faults, errors.New("tokenFile is required"))
	} else if _, err := s.TokenFile.Token(); err != nil {
		faults = append(faults, fmt.Errorf("tokenFile: %w", err))
	}
	s.runners = connector.Share(func(ctx context.Context) ([]runner, error) { return listWhole[runner](ctx, s, "runners", "") })
	s.work = connector.Share(s.readWork)
	return s, errors.Join(faults...)
}

// Demand reads the queued jobs first, so that one which starts meanwhile is in both lists rather than in neither.
func (s *System) Demand(ctx context.Context) (int, error) {
	jobs := map[int64]bool{}
	err := s.eachJob(ctx, "queued", func(j job) bool {
		if s.canRun(j) {
			jobs[j.ID] = true
		}
		return len(jobs) < s.Max
	})
	if err != nil {
		return 0, err
	}
	err = s.eachJob(ctx, "in_progress", func(j job) bool {
		if delete(jobs, j.ID); strings.HasPrefix(j.RunnerName, s.RunnerPrefix) {
			jobs[j.ID] = true
		}
		return true
	})
	return len(jobs), err
}

// canRun is Gitea's own rule: a runner has every label that the job asks for.
func (s *System) canRun(j job) bool {
	return !slices.ContainsFunc(j.Labels, func(label string) bool { return !slices.Contains(s.labelNames, label) })
}

func (s *System) readWork(ctx context.Context) (w work, err error) {
	err = s.eachJob(ctx, "queued", func(j job) bool {
		w.waiting = s.canRun(j)
		return !w.waiting
	})
	if err == nil {
		w.running, err = listWhole[job](ctx, s, "jobs", "status=in_progress&")
	}
	return w, err
}

// Runners tells which are stalled. In Gitea 1.25, a runner that has lost the race for a job is offered no other until
// a new one is queued.
func (s *System) Runners(ctx context.Context, name string) (found []connector.Runner, err error) {
	runners, err := s.runners.Get(ctx)
	var w work
	if name == "" && slices.ContainsFunc(runners, func(r runner) bool { return r.Status == "idle" && strings.HasPrefix(r.Name, s.RunnerPrefix) }) {
		w, err = s.work.Get(ctx)
	}
	for _, r := range runners {
		if name == "" || r.Name == name {
			found = append(found, connector.Runner{ID: r.ID, Name: r.Name, Online: r.Status != "offline", Stalled: r.Status == "idle" && w.waiting && !w.has(r.ID)})
		}
	}
	return found, err
}

// Remove has to judge for itself whether the runner is busy, since Gitea deletes one that is. A runner that has no job
// and none to fetch can get one only if that is both queued and fetched between these calls.
func (s *System) Remove(ctx context.Context, r connector.Runner) error {
	w, err := s.work.Get(ctx)
	if err != nil {
		return err
	}
	var now runner
	path := s.path(fmt.Sprint("runners/", r.ID))
	switch err := s.call(ctx, http.MethodGet, path, nil, &now); {
	case errors.Is(err, errNotFound):
		s.spared.Delete(r.ID)
		return nil
	case err != nil:
		return err
	case now.ID != r.ID:
		return errNonsense
	case now.Busy || w.has(r.ID):
		s.spared.Delete(r.ID)
		return connector.ErrBusy
	case w.waiting && now.Status != "offline":
		if since, _ := s.spared.LoadOrStore(r.ID, time.Now()); time.Since(since.(time.Time)) < pickUpTime {
			return errors.New("a job is queued that the runner may be fetching")
		}
	}
	s.spared.Delete(r.ID)
	if err := s.call(ctx, http.MethodDelete, path, nil, nil); !errors.Is(err, errNotFound) {
		return err
	}
	return nil
}

// registration is a runner's .runner file.
type registration struct {
	ID        json.Number `json:"id,omitempty"`
	UUID      string      `json:"uuid,omitempty"`
	Name      string      `json:"name"`
	Token     string      `json:"token"`
	Address   string      `json:"address,omitempty"`
	Labels    []string    `json:"labels"`
	Ephemeral bool        `json:"ephemeral"`
}

// Register does what a runner would with the registration token. That token can be used again, so it stays here.
func (s *System) Register(ctx context.Context, name string) ([]byte, error) {
	token, err := s.registrationToken(ctx)
	if err != nil {
		return nil, err
	}
	var reply struct{ Runner registration }
	request := &registration{Name: name, Token: token, Labels: s.labelNames, Ephemeral: true}
	if err := s.call(ctx, http.MethodPost, "/api/actions/runner.v1.RunnerService/Register", request, &reply); err != nil {
		return nil, err
	}
	made := reply.Runner
	if made.Token == "" || made.Token == token || made.UUID == "" || !made.Ephemeral {
		return nil, fmt.Errorf("no single-use runner was made: %w", errNonsense)
	}
	made.Address, made.Labels = s.URL, s.Labels
	return json.Marshal(made)
}

func (s *System) registrationToken(ctx context.Context) (string, error) {
	var reply struct{ Token string }
	err := s.call(ctx, http.MethodPost, s.path("runners/registration-token"), nil, &reply)
	if err == nil && reply.Token == "" {
		err = errNonsense
	}
	return reply.Token, err
}

// Check implements [connector.System].
func (s *System) Check(ctx context.Context) error {
	var server struct{ Version string }
	err := s.call(ctx, http.MethodGet, "/api/v1/version", nil, &server)
	if refused, is := errors.AsType[*refusal](err); is && (refused.status == http.StatusUnauthorized || refused.status == http.StatusForbidden) {
		return err
	}
	var major, minor int
	if _, fault := fmt.Sscanf(server.Version, "%d.%d", &major, &minor); err != nil || fault != nil {
		return fmt.Errorf("url: no Gitea answers at %s: %w", s.URL, cmp.Or(err, errNonsense))
	} else if major == 1 && minor < 25 {
		return fmt.Errorf("url: this is Gitea %d.%d, and only 1.25 and later list their jobs", major, minor)
	}
	if _, err = s.registrationToken(ctx); err == nil {
		_, err = s.Runners(ctx, "")
	}
	if err == nil {
		_, err = s.Demand(ctx)
	}
	if errors.Is(err, errNotFound) {
		return fmt.Errorf("scope: Gitea has no %s that this token may see, or has Actions turned off", s.Scope)
	}
	return err
}
