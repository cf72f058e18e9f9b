package github

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

const signature = Secret + "sig"

type session struct {
	id string
	// heard is when its holder last called, and polls how many of its calls are waiting.
	heard time.Time
	polls int
}

type message struct {
	ID         int64           `json:"messageId"`
	Type       string          `json:"messageType"`
	Body       string          `json:"body"`
	Statistics json.RawMessage `json:"statistics"`
}

func (h *Hub) openSession(set *scaleSet, r *http.Request) reply {
	if body, _ := read[map[string]string](r); body["ownerName"] == "" {
		return malformed
	}
	if old, life := set.session, h.options.SessionLife; old != nil && (life == 0 || old.polls > 0 || time.Since(old.heard) < life) {
		return exception(http.StatusConflict, "RunnerScaleSetSessionConflictException", "the scale set has a session")
	}
	set.session = &session{id: fmt.Sprintf("00000000-0000-4000-8000-%012d", h.nextID())}
	return h.renewSession(set, r)
}

func inSession(serve setHandler) setHandler {
	return func(set *scaleSet, r *http.Request) reply {
		if set.session == nil || set.session.id != r.PathValue("session") {
			return exception(http.StatusNotFound, "RunnerScaleSetSessionNotFoundException", "no such session")
		}
		return serve(set, r)
	}
}

func (h *Hub) renewSession(set *scaleSet, r *http.Request) reply {
	set.session.heard = time.Now()
	body := object{
		"sessionId": set.session.id, "messageQueueUrl": fmt.Sprintf("%s/queue/%d?sig=%s", h.URL, set.ID, signature),
		"messageQueueAccessToken": h.grant(h.newSecret(), set.session.id), "statistics": h.statistics(set),
	}
	if h.faults.EmptyQueueURL {
		body["messageQueueUrl"] = ""
	}
	if h.faults.BareRenewals && r.Method == http.MethodPatch {
		delete(body, "statistics")
	}
	return answer(http.StatusOK, body)
}

func closeSession(set *scaleSet, _ *http.Request) reply {
	set.session = nil
	return noContent
}

// holder lets through only calls with the open session's token.
func (h *Hub) holder(serve setHandler) setHandler {
	return func(set *scaleSet, r *http.Request) reply {
		if set.session == nil || h.grants[bearer(r)] != set.session.id {
			return expired
		}
		set.session.heard = time.Now()
		return serve(set, r)
	}
}

func (h *Hub) poll(set *scaleSet, r *http.Request) reply {
	capacity, err := strconv.Atoi(r.Header.Get("X-ScaleSetMaxCapacity"))
	if err != nil || r.URL.Query().Get("sig") != signature {
		return malformed
	}
	set.capacity = capacity
	h.settle()

	ctx, cancel := context.WithTimeout(r.Context(), h.options.PollWait)
	defer cancel()
	held := set.session
	held.polls++
	h.wait(ctx, func() bool { return set.session != held || h.deliver(set) })
	held.polls, held.heard = held.polls-1, time.Now()
	switch {
	case set.session != held:
		return expired
	case set.delivered == nil:
		return reply{status: http.StatusAccepted}
	}
	return answer(http.StatusOK, set.delivered)
}

// deliver picks the next message, unless the last one is still to be acknowledged, and reports whether there is one.
func (h *Hub) deliver(set *scaleSet) bool {
	for set.delivered == nil && len(set.events) > 0 {
		n := min(len(set.events), 50)
		body, _ := json.Marshal(set.events[:n])
		set.events = set.events[n:]
		m := &message{h.nextID(), "RunnerScaleSetJobMessages", string(body), h.statistics(set)}
		switch {
		case h.strikes("Lose", h.faults.Lose):
		case set.again == nil && h.strikes("Late", h.faults.Late):
			set.again = m
		default:
			set.delivered = m
		}
	}
	return set.delivered != nil
}

func (h *Hub) acknowledge(set *scaleSet, r *http.Request) reply {
	m := set.delivered
	if r.URL.Query().Get("sig") != signature {
		return malformed
	}
	if m != nil && m.ID == number(r, "message") {
		set.delivered, set.again = set.again, nil
		if set.delivered == nil && h.strikes("Double", h.faults.Double) {
			set.again = m
		}
	}
	return noContent
}

func (h *Hub) statistics(set *scaleSet) json.RawMessage {
	if h.faults.Statistics != "" {
		return json.RawMessage(h.faults.Statistics)
	}
	jobs := h.phases(set)
	counted := jobs[assigned] + jobs[running] + h.faults.StuckHigh
	if h.faults.StuckZero {
		counted = 0
	}
	var registered, idle int
	for _, r := range h.runners {
		if r.SetID == set.ID {
			registered++
			if r.idle() {
				idle++
			}
		}
	}
	body, _ := json.Marshal(object{
		"totalAvailableJobs": jobs[offered], "totalAcquiredJobs": jobs[acquired], "totalAssignedJobs": counted, "totalRunningJobs": jobs[running],
		"totalRegisteredRunners": registered, "totalBusyRunners": jobs[running], "totalIdleRunners": idle,
	})
	return body
}
