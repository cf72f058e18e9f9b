package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/scaler/scaler/pkg/events"
)

const (
	team, urgentTeam, admin = "web", "prod", "ops"
	// mostJobs ask for more than jobsMax together, so that claims wait.
	mostJobs = 5
	// lastTTL is that of the renewal after which a release is lost.
	lastTTL = 4 * time.Second
	// selfEnding begins the name of a claim that is never released, since its machines say done.
	selfEnding = "once-"
)

// job is a claim that its tenant has yet to end.
type job struct {
	claim events.Request
	// last is the id of the latest request about it, whose result the next waits for.
	last string
	// until is when its work is over.
	until time.Time
}

// tenant is the load of a single-use group. Like a sender, it has one publish under way at a time. It ends no claim
// before that has its result, so that every machine's claim can be known.
type tenant struct {
	*yard
	out     *publisher
	results *results
	random  *rand.Rand

	sent []sent
	jobs []*job
}

// run sends until stop is closed.
func (t *tenant) run(ctx context.Context, stop <-chan struct{}) error {
	defer t.heal()
	var lullEnds time.Time
	for {
		select {
		case <-stop:
			return nil
		case <-time.After(between(t.random, 0, 2*meanGap)):
		}
		if err := t.tend(ctx, false); err != nil {
			return err
		}
		switch {
		case len(t.jobs) >= mostJobs || time.Now().Before(lullEnds):
		case t.random.IntN(60) == 0:
			lullEnds = time.Now().Add(maxAge * 3 / 2) // Only then does a spare grow old.
		default:
			if err := t.begin(ctx); err != nil {
				return err
			}
		}
	}
}

func (t *tenant) send(ctx context.Context, request events.Request) (id string, err error) {
	request.ID = fmt.Sprint("r", len(t.sent)+1)
	entry := sent{Request: request, At: t.look()}
	if err := t.out.send(ctx, t.group, request); err != nil {
		return "", err
	}
	if t.sent = append(t.sent, entry); t.random.IntN(6) == 0 {
		err = t.out.resend(ctx, t.group, pick(t.random, t.sent).Request)
	}
	return request.ID, err
}

func (t *tenant) begin(ctx context.Context) (err error) {
	kind, work := "job-", between(t.random, 0, 5*time.Second)
	switch roll := t.random.IntN(15); {
	case roll == 0:
		work += maxAge
	case roll < 7 && t.checksIn():
		kind, work = selfEnding, 0
	}
	j := &job{until: time.Now().Add(work), claim: events.Request{
		Action: events.Claim, Source: pick(t.random, []string{team, team, urgentTeam}), Name: fmt.Sprint(kind, len(t.sent)+1),
		Count: pick(t.random, []int{1, 1, 1, 2, 2, 3}), TTL: claimTTL,
	}}
	j.claim.Partial = j.claim.Count > 1 && t.random.IntN(2) == 0
	t.jobs = append(t.jobs, j)
	j.last, err = t.send(ctx, j.claim)
	j.claim.ID = j.last
	return err
}

// tend takes each job whose work is over, or each in a hurry, one step towards its end.
func (t *tenant) tend(ctx context.Context, hurry bool) (err error) {
	for _, j := range slices.Clone(t.jobs) {
		result, answered := t.results.get(t.group, j.last)
		if !answered || !hurry && time.Now().Before(j.until) {
			continue
		}
		request, more := t.next(j, result)
		if !more {
			t.jobs = slices.DeleteFunc(t.jobs, func(other *job) bool { return other == j })
		} else if j.last, err = t.send(ctx, request); err != nil {
			return err
		}
	}
	return nil
}

// next draws what follows a job's latest result, if anything does.
func (t *tenant) next(j *job, last events.Result) (request events.Request, more bool) {
	release := events.Request{Action: events.Release, Source: j.claim.Source, Name: j.claim.Name}
	if last.ID != j.claim.ID {
		return release, last.Action == events.Remove || last.Outcome != events.Completed
	}
	switch roll := t.random.IntN(10); {
	case strings.HasPrefix(j.claim.Name, selfEnding):
		return request, false
	case roll < 2: // The release is lost.
		request = j.claim
		request.TTL = lastTTL
		return request, true
	case roll < 4:
		release.Source, release.Owner = admin, j.claim.Source
	case roll == 4: // Only an admin may do this.
		release.Source, release.Owner = otherTeam(j.claim.Source), j.claim.Source
	case roll < 9 && len(last.Nodes) > maxRemoval:
		return events.Request{Action: events.Remove, Source: admin, Nodes: idsOf(last.Nodes), Force: roll == 8}, true
	}
	return release, true
}

func otherTeam(source string) string {
	if source == team {
		return urgentTeam
	}
	return team
}

// finish ends the jobs, and returns what is known once only the spares have been left for a while, or once it is
// plain that this will not be. Age goes on replacing spares, so there is no later quiet to wait for.
func (t *tenant) finish(ctx context.Context) (e lifeEvidence, err error) {
	began, steady := time.Now(), time.Now()
	for e = t.evidence(); err == nil && ctx.Err() == nil && time.Since(began) < patience; pause(ctx, 200*time.Millisecond) {
		err = t.tend(ctx, true)
		before := e.Inventory
		e = t.evidence()
		if len(t.jobs) > 0 || !slices.Equal(e.Inventory, before) || !t.allWell() || !e.onlySpares() {
			steady = time.Now()
		} else if time.Since(steady) > settleTime+resyncInterval {
			break
		}
	}
	return e, err
}

func (t *tenant) evidence() lifeEvidence {
	e := t.survey()
	e.Sent, e.Results = slices.Clone(t.sent), t.results.of(t.group)
	return e
}
