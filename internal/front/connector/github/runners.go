package github

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/scaler/scaler/internal/front/connector"
)

const agentsPath = "_apis/distributedtask/pools/0/agents"

// agent is the service's word for a runner.
type agent struct {
	ID    int64
	Name  string
	SetID int64 `json:"runnerScaleSetId"`
	// Status is an enumeration, which comes as its name or its number.
	Status json.RawMessage
}

func (a agent) whole() bool { return a.ID > 0 && a.Name != "" }

type jitConfig struct{ EncodedJITConfig string }

func (j jitConfig) whole() bool { return j.EncodedJITConfig != "" }

// agents lists the runners of every scale set and of none.
func (s *System) agents(ctx context.Context, name string) ([]agent, error) {
	query := url.Values{}
	if name != "" {
		query.Set("agentName", name)
	}
	a, err := s.service(ctx, call{what: "listing runners", method: http.MethodGet, url: agentsPath}, query)
	if a.header.Get("X-MS-ContinuationToken") != "" {
		return nil, fmt.Errorf("%s: GitHub gave only a part of the list", a.what)
	}
	found, err := decode[list[agent]](a, err)
	return slices.DeleteFunc(found.Value, func(a agent) bool { return name != "" && !strings.EqualFold(a.Name, name) }), err
}

// Runners lists this scale set's, and no other's.
func (s *System) Runners(ctx context.Context, name string) ([]connector.Runner, error) {
	agents, err := s.agents(ctx, name)
	if err != nil {
		return nil, err
	}
	// What looks like another scale set may be ours, made again by another gateway. Its runners must not pass for gone.
	id := s.setID.Load()
	if slices.ContainsFunc(agents, func(a agent) bool { return a.SetID != 0 && a.SetID != id }) {
		set, err := s.ensureSet(ctx)
		if err != nil {
			return nil, err
		}
		id = set.ID
	}
	var runners []connector.Runner
	for _, a := range agents {
		if a.SetID != 0 && a.SetID == id {
			status := string(a.Status)
			runners = append(runners, connector.Runner{ID: a.ID, Name: a.Name, Online: strings.EqualFold(status, `"online"`) || status == "2"})
		}
	}
	return runners, nil
}

// Register returns the runner's just-in-time configuration. That cannot be had twice, so a runner that has the name
// already is replaced, unless it is busy or another's.
func (s *System) Register(ctx context.Context, name string) ([]byte, error) {
	generate := func() ([]byte, error) {
		a, _, err := s.inSet(ctx, call{what: "registering a runner", method: http.MethodPost, url: "/generatejitconfig",
			body: encode(map[string]string{"name": name, "workFolder": "_work"})})
		config, err := decode[jitConfig](a, err)
		if err != nil {
			return nil, err
		}
		return []byte(config.EncodedJITConfig), nil
	}
	config, err := generate()
	if !refused(err).is("AgentExists") {
		return config, err
	}
	earlier, err := s.Runners(ctx, name)
	if err != nil {
		return nil, err
	}
	for _, runner := range earlier {
		if err := s.Remove(ctx, runner); err != nil {
			return nil, err
		}
	}
	config, err = generate()
	if refused(err).is("AgentExists") && len(earlier) == 0 {
		return nil, fmt.Errorf("%w; a runner outside this scale set has the name %s, and is left alone", err, name)
	}
	return config, err
}

// Remove has no race with a new job, as it is GitHub that refuses. A bare 404 may be a proxy's, and proves nothing.
func (s *System) Remove(ctx context.Context, runner connector.Runner) error {
	_, err := s.service(ctx, call{what: "removing a runner", method: http.MethodDelete, url: fmt.Sprintf("%s/%d", agentsPath, runner.ID),
		want: []int{http.StatusNoContent}}, nil)
	switch r := refused(err); {
	case r.is("AgentNotFound"):
		return nil
	case r.is("JobStillRunning"):
		return connector.ErrBusy
	}
	return err
}
