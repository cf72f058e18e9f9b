package github

import (
	"maps"
	"net/http"
)

// Faults are what has been reported of GitHub. The numbers with a fraction are chances, from 0 to 1.
type Faults struct {
	// Lose drops a message, Double sends one again after its acknowledgement, and Late lets the next one overtake it.
	// The last two keep the statistics that they had.
	Lose, Double, Late float64
	// ExpireTokens ends the tokens of the service and of its queues before a call.
	ExpireTokens float64
	// Garbage spoils a call, before or after it takes effect, with an error or with a body that means nothing.
	Garbage float64
	// Only keeps Garbage to the call of this name.
	Only string

	// StuckHigh is added to the count of assigned jobs. StuckZero makes that count zero.
	StuckHigh int
	StuckZero bool
	// Statistics, if set, is sent in their place, as JSON. BareRenewals leaves them out of a session's renewal.
	Statistics   string
	BareRenewals bool
	// EmptyQueueURL leaves a session without one.
	EmptyQueueURL bool
	// NoAcquirable takes away the list of jobs on offer.
	NoAcquirable bool
	// DropLabels leaves a scale set only its name, as older servers do.
	DropLabels bool
	// EarlyTokens is how many more times a good registration token is refused.
	EarlyTokens int
	// RateLimited refuses every call of the REST API.
	RateLimited bool
}

// SetFaults replaces the faults.
func (h *Hub) SetFaults(faults Faults) { h.change(func() { h.faults = faults }) }

// RotateToken revokes the personal token and all that it was traded for, and returns the new one.
func (h *Hub) RotateToken() (token string) {
	h.change(func() {
		h.token = "ghp_" + h.newSecret()
		token = h.token
		clear(h.grants)
	})
	return token
}

// ExpireTokens ends the tokens of the service and of its queues.
func (h *Hub) ExpireTokens() { h.change(h.expireTokens) }

func (h *Hub) expireTokens() {
	maps.DeleteFunc(h.grants, func(_, use string) bool { return use != forREST && use != forSignIn })
}

// ExpireSessions ends every session.
func (h *Hub) ExpireSessions() {
	h.change(func() {
		for _, set := range h.sets {
			set.session = nil
		}
	})
}

// Vanish deletes every scale set, with its runners that have no job. Waiting jobs go to the next one with their label.
func (h *Hub) Vanish() {
	h.change(func() {
		maps.DeleteFunc(h.runners, func(_ int64, r *runner) bool { return r.SetID != 0 && r.job == nil })
		for _, set := range h.sets {
			set.session = nil
		}
		clear(h.sets)
		for _, j := range h.jobs {
			if j.phase < running {
				j.phase = queued
			}
		}
	})
}

func (h *Hub) strikes(name string, chance float64) bool {
	struck := h.dice.Float64() < chance
	if struck {
		h.struck[name]++
	}
	return struck
}

// spoil answers a call badly, in each way by turns.
func (h *Hub) spoil(r *http.Request, serve func(*http.Request) reply) reply {
	switch h.struck["Garbage"] % 7 {
	case 0:
		return exception(http.StatusInternalServerError, "InternalServerException", "cannot serve "+r.URL.String()+" for "+r.Header.Get("Authorization"))
	case 1:
		serve(r)
		return reply{status: http.StatusBadGateway, body: []byte("<h1>Unicorn!</h1>")}
	case 2:
		return reply{status: http.StatusOK, body: []byte("<h1>Sign in to the proxy</h1>" + r.Header.Get("Authorization"))}
	case 3:
		return reply{status: http.StatusOK, body: []byte("{}")}
	case 4:
		whole := serve(r)
		return reply{status: http.StatusOK, body: whole.body[:len(whole.body)/2]}
	case 5:
		return reply{status: http.StatusNotFound, body: []byte("no such host behind this proxy")}
	default:
		return reply{status: http.StatusOK, body: []byte(`{"count":3,"value":[]}`)}
	}
}
