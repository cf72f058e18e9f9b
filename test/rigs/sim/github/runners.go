package github

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"
)

type runner struct {
	ID     int64  `json:"id"`
	Name   string `json:"name"`
	SetID  int64  `json:"runnerScaleSetId,omitempty"`
	Status string `json:"status"`

	// config is good for one connection.
	config, machine string
	job             *job
}

func (r *runner) idle() bool { return r.Status == "online" && r.job == nil }

// AddRunner registers one that is in no scale set.
func (h *Hub) AddRunner(name string) { h.change(func() { h.addRunner(name, 0) }) }

func (h *Hub) addRunner(name string, set int64) *runner {
	r := &runner{ID: h.nextID(), Name: name, SetID: set, Status: "offline", config: h.newSecret()}
	h.runners[r.ID] = r
	return r
}

// runnersNamed returns all if the name is empty.
func (h *Hub) runnersNamed(name string) (found []*runner) {
	for _, r := range h.runners {
		if name == "" || strings.EqualFold(r.Name, name) {
			found = append(found, r)
		}
	}
	return found
}

func (h *Hub) register(set *scaleSet, r *http.Request) reply {
	body, _ := read[map[string]string](r)
	switch name := body["name"]; {
	case name == "" || len(name) > 64 || strings.ContainsAny(name, `"/:<>\|*?`):
		return malformed
	case h.runnersNamed(name) != nil:
		return exception(http.StatusConflict, "AgentExistsException", "the name is taken")
	}
	made := h.addRunner(body["name"], set.ID)
	return answer(http.StatusOK, object{"runner": made, "encodedJITConfig": made.config})
}

func (h *Hub) listRunners(r *http.Request) reply {
	return listOf(h.runnersNamed(r.URL.Query().Get("agentName")))
}

func (h *Hub) removeRunner(r *http.Request) reply {
	switch found := h.runners[number(r, "id")]; {
	case found == nil:
		return exception(http.StatusNotFound, "AgentNotFoundException", "no such runner")
	case found.job != nil:
		return exception(http.StatusBadRequest, "JobStillRunningException", "the runner has a job")
	default:
		delete(h.runners, found.ID)
		return noContent
	}
}

// Run is a runner on a machine. It returns once it has had its one job, or has been removed. If ctx ends first, its job
// fails; with no job it stays registered, and offline.
func (h *Hub) Run(ctx context.Context, config, machine string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	var r *runner
	for _, known := range h.runners {
		if known.config == config && config != "" {
			r = known
		}
	}
	if r == nil {
		return errors.New("the configuration is unknown, or has been used")
	}
	r.config, r.machine, r.Status = "", machine, "online"
	h.settle()
	defer h.settle()
	h.wait(ctx, func() bool { return r.job != nil || h.runners[r.ID] == nil })
	if r.job == nil {
		r.Status = "offline"
		return ctx.Err()
	}

	h.mu.Unlock()
	end, result := passed, "succeeded"
	select {
	case <-time.After(r.job.lasts):
	case <-ctx.Done():
	}
	h.mu.Lock()
	if ctx.Err() != nil {
		end, result = failed, "failed"
	}
	r.job.move(end, "JobCompleted", object{"result": result, "runnerId": r.ID, "runnerName": r.Name})
	delete(h.runners, r.ID)
	return ctx.Err()
}

// RunnerScript is [Hub.Run] in the place of the real runner's run.sh, on the machine that $MACHINE names. Its one call
// lasts as long as the runner, so a machine that is stopped under a job fails the job.
func (h *Hub) RunnerScript() string {
	return `#!/bin/sh
exec curl -q -fsS --noproxy '*' --data-binary @- "` + h.URL + `/runner?machine=$MACHINE" <<END
$ACTIONS_RUNNER_INPUT_JITCONFIG
END
`
}

func (h *Hub) serveRunner(w http.ResponseWriter, r *http.Request) {
	config, _ := io.ReadAll(r.Body)
	if err := h.Run(r.Context(), strings.TrimSpace(string(config)), r.URL.Query().Get("machine")); err != nil {
		http.Error(w, err.Error(), http.StatusUnauthorized)
	}
}
