package github

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"
)

type phase int

const (
	// queued is a job for whose label there is no scale set.
	queued phase = iota
	offered
	// acquired is one that its scale set has no room for yet.
	acquired
	assigned
	running
	passed
	failed
)

type job struct {
	id    int64
	label string
	lasts time.Duration

	phase phase
	set   *scaleSet
	// request is new at each offer.
	request int64
	offers  int
	since   time.Time
	machine string
}

// Queue adds jobs with this runs-on, each of which lasts so long on its runner.
func (h *Hub) Queue(count int, label string, lasts time.Duration) {
	h.change(func() {
		for range count {
			h.jobs = append(h.jobs, &job{id: h.nextID(), label: label, lasts: lasts})
		}
	})
}

// move changes a job's phase, and tells its scale set.
func (j *job) move(to phase, kind string, more object) {
	j.phase, j.since = to, time.Now()
	event := j.event(kind)
	maps.Copy(event, more)
	j.set.events = append(j.set.events, event)
}

func (j *job) event(kind string) object {
	return object{"messageType": kind, "jobId": fmt.Sprint("job-", j.id), "runnerRequestId": j.request, "requestLabels": []string{j.label},
		"ownerName": Organization, "repositoryName": "app"}
}

func (h *Hub) phases(set *scaleSet) (counts [failed + 1]int) {
	for _, j := range h.jobs {
		if j.set == set {
			counts[j.phase]++
		}
	}
	return counts
}

// dispatch moves every job as far as it can go. Which idle runner gets a job is left to chance.
func (h *Hub) dispatch() {
	for _, set := range h.sets {
		var idle []*runner
		for _, r := range h.runners {
			if r.SetID == set.ID && r.idle() {
				idle = append(idle, r)
			}
		}
		counts := h.phases(set)
		room := set.capacity - counts[assigned] - counts[running]
		for _, j := range h.jobs {
			if after := h.options.ReassignAfter; j.set == set && j.phase == assigned && after > 0 && j.offers <= 3 && time.Since(j.since) > after {
				j.move(queued, "JobCompleted", object{"result": "canceled"})
				h.struck["Reassigned"]++
				room++
			}
			if j.phase == queued && set.has(j.label) {
				j.set, j.request, j.offers = set, h.nextID(), j.offers+1
				j.move(offered, "JobAvailable", nil)
			}
			if j.set == set && j.phase == acquired && room > 0 {
				j.move(assigned, "JobAssigned", nil)
				room--
			}
			if j.set == set && j.phase == assigned && len(idle) > 0 {
				r := idle[0]
				idle, r.job, j.machine = idle[1:], j, r.machine
				j.move(running, "JobStarted", object{"runnerId": r.ID, "runnerName": r.Name})
			}
		}
	}
}

func (h *Hub) acquire(set *scaleSet, r *http.Request) reply {
	ids, ok := read[[]int64](r)
	if !ok {
		return malformed
	}
	var got []int64
	for _, j := range h.jobs {
		if j.set == set && j.phase == offered && slices.Contains(ids, j.request) {
			j.phase, got = acquired, append(got, j.request)
		}
	}
	return listOf(got)
}

func (h *Hub) acquirable(set *scaleSet, _ *http.Request) reply {
	if h.faults.NoAcquirable {
		return refusal(http.StatusNotFound, "Not Found")
	}
	var found []object
	for _, j := range h.jobs {
		if j.set == set && j.phase == offered {
			found = append(found, j.event("JobAvailable"))
		}
	}
	if found == nil {
		return noContent
	}
	return listOf(found)
}
