package main

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"
)

const (
	checkInInterval = silenceLimit / 4
	retryGap        = 500 * time.Millisecond
)

// agent is what runs on one machine. It ends with its context: when the machine hangs or is deleted.
type agent struct {
	yard    *yard
	machine *machine
	id      string
	token   string
	// work is how long it takes over a job that it ends itself.
	work time.Duration
}

func (a agent) note(change func(*machine)) {
	a.yard.mu.Lock()
	defer a.yard.mu.Unlock()
	change(a.machine)
}

func (a agent) noteClaim(source, name string) {
	a.note(func(m *machine) {
		if key := claimKey(source, name); name != "" && m.Claims[key].IsZero() {
			m.Claims[key] = time.Now()
		}
	})
}

// call reports whether the gateway has answered with a 200.
func (a agent) call(ctx context.Context, method, route string, answer any) bool {
	ctx, cancel := context.WithTimeout(ctx, tryTime)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, "http://"+a.yard.gateway+"/v1/node/"+route, nil)
	if err != nil {
		return false
	}
	request.Header.Set("Authorization", "Bearer "+a.token)
	response, err := a.yard.http.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK && json.NewDecoder(response.Body).Decode(answer) == nil
}

func (a agent) checkIn(ctx context.Context) {
	for ctx.Err() == nil {
		a.note(func(m *machine) { m.Calls = append(m.Calls, time.Now()) })
		var answer struct{ Source, Claim string }
		gap := retryGap
		if a.call(ctx, http.MethodPost, "check-in", &answer) {
			a.noteClaim(answer.Source, answer.Claim)
			gap = checkInInterval
		}
		pause(ctx, gap)
	}
}

// runJob waits for a claim and its secret, and says done if the claim is one that nobody will release.
func (a agent) runJob(ctx context.Context) {
	insistOn := func(method, route string, answer any) bool {
		for ; ctx.Err() == nil; pause(ctx, retryGap) {
			if a.call(ctx, method, route, answer) {
				return true
			}
		}
		return false
	}
	var got parcel
	if !insistOn(http.MethodGet, "bootstrap?wait=2s", &got) {
		return
	}
	if a.noteClaim(got.For.Source, got.For.Claim); got.For.Node.ID != a.id {
		a.note(func(m *machine) { m.Misdelivered = got.For.Node.ID })
	}
	if pause(ctx, a.work); ctx.Err() != nil || !strings.HasPrefix(got.For.Claim, selfEnding) {
		return
	}
	now := a.yard.look()
	a.note(func(m *machine) {
		// If it hangs here, nothing but its silence can end it.
		if a.yard.doom(m) {
			m.powerOff()
		} else {
			m.Done = now
		}
	})
	insistOn(http.MethodPost, "done", &struct{}{})
}
