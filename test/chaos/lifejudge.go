package main

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/events"
)

// lifeEvidence is all that is known of a single-use group, none of it from scaler's records.
type lifeEvidence struct {
	evidence
	ChecksIn bool
	// At is when the inventory was taken.
	At       time.Time
	Machines map[string]machine
	Secrets  map[string]string `json:"-"`
}

// end is a good reason for a deletion.
type end string

const (
	saidDone   end = "said done"
	released   end = "released"
	expired    end = "expired"
	named      end = "removed by an admin"
	fellSilent end = "fell silent"
	neverHeard end = "never called"
	takenBack  end = "interrupted"
	aged       end = "too old for a spare"
	surplus    end = "surplus"
	standIn    end = "stood in for a claim's lost machine"
)

// letGo is the earliest moment at which a request can have freed a claim or a machine.
type letGo struct {
	at  time.Time
	how end
}

func (l letGo) by(moment time.Time) bool { return l.how != "" && !l.at.After(moment) }

func claimKey(source, name string) string { return source + "/" + name }

// lifeTrial is the judging of one single-use group.
type lifeTrial struct {
	trial
	life lifeEvidence
	// claimsOf has, for each machine, when it was first known to serve each of its claims.
	claimsOf               map[string]map[string]time.Time
	claimEnds, namedForEnd map[string]letGo
	// unseen counts, by claim, the successors of lost machines that no result or agent has told of.
	unseen map[string]int
}

func newLifeTrial(e lifeEvidence, v verdict) *lifeTrial {
	t := &lifeTrial{
		trial: trial{evidence: e.evidence, verdict: v, answers: map[string]events.Result{}}, life: e,
		claimsOf: map[string]map[string]time.Time{}, claimEnds: map[string]letGo{}, namedForEnd: map[string]letGo{}, unseen: map[string]int{},
	}
	t.matchResults()
	for id, m := range e.Machines {
		t.claimsOf[id] = map[string]time.Time{}
		maps.Copy(t.claimsOf[id], m.Claims)
	}
	for _, entry := range t.Sent {
		t.read(entry)
	}
	for id, claims := range t.claimsOf {
		for claim := range claims {
			if t.namedForEnd[id].how == "" && !t.lost(id) {
				t.unseen[claim]--
			}
		}
	}
	return t
}

// judgeLife adds to a verdict, and returns why each machine that was rightly deleted went.
func judgeLife(e lifeEvidence, v verdict) (ends []end) {
	t := newLifeTrial(e, v)
	for _, id := range e.History.Made {
		claims := slices.Sorted(maps.Keys(t.claimsOf[id]))
		if len(claims) > 1 {
			t.find(servedTwice, "%s served %q", id, claims)
		}
		if other := e.Machines[id].Misdelivered; other != "" {
			t.find(wrongResult, "%s was given the secret of %s", id, other)
		}
	}
	for _, id := range e.History.Deleted {
		if why := t.excuse(id); why != "" {
			ends = append(ends, why)
		} else {
			t.find(deletedHealthy, "%s was deleted by %s; its claims: %q", id, e.Machines[id].Gone.Format(time.StampMilli), slices.Sorted(maps.Keys(t.claimsOf[id])))
		}
	}
	t.checkLeftovers()
	return ends
}

// onlySpares reports whether the inventory is as it should end.
func (e lifeEvidence) onlySpares() bool {
	t := newLifeTrial(e, verdict{})
	t.checkLeftovers()
	return len(t.verdict[leakedNode])+len(t.verdict[missingNode]) == 0
}

// read notes what a request let go and what its result tells, and checks that result.
func (t *lifeTrial) read(entry sent) {
	request := entry.Request
	result, answered := t.answers[request.ID]
	claim, expected := claimKey(cmp.Or(request.Owner, request.Source), request.Name), result.Outcome == events.Completed
	switch {
	case request.Action == events.Remove:
		// One that was lost may be gone already, and then the rest may be within maxRemoval.
		unsure := slices.ContainsFunc(request.Nodes, t.lost)
		refused := result.Reason == events.Limit
		expected = unsure || request.Force && expected || !request.Force && refused
		if request.Force || unsure && !refused {
			for _, id := range request.Nodes {
				t.namedForEnd[id] = letGo{entry.At, named}
			}
		}
	case request.Owner != "" && request.Source != admin:
		expected = result.Reason == events.Forbidden
	case request.Action == events.Release:
		if !t.claimEnds[claim].by(entry.At) {
			t.claimEnds[claim] = letGo{entry.At, released}
		}
	default:
		t.claimEnds[claim], t.unseen[claim] = letGo{entry.At.Add(request.TTL), expired}, request.Count
		expected = expected || request.TTL == lastTTL && result.Reason == events.Expired
		for _, id := range idsOf(slices.Concat(result.Added, result.Nodes)) {
			if claims := t.claimsOf[id]; claims == nil {
				t.find(wrongResult, "%s added a node that the cloud never made", request.ID)
			} else if claims[claim].IsZero() || result.Time.Before(claims[claim]) {
				claims[claim] = result.Time
			}
		}
	}
	if !answered {
		t.find(lostRequest, "%s (%s) has no result", request.ID, request.Action)
	} else if !expected {
		t.find(wrongResult, "%s (%s) %s %s: %s", request.ID, request.Action, result.Outcome, result.Reason, result.Message)
	}
}

// silent goes by the calls that an agent really tried, since one on a busy machine can be late without hanging.
// The last call before a gap may itself have been held up, so a gap need not be quite the whole timeout.
func (t *lifeTrial) silent(id string) bool {
	m := t.life.Machines[id]
	moments := slices.Concat([]time.Time{m.Born}, m.Calls, []time.Time{cmp.Or(m.Gone, t.life.At)})
	for i := 1; i < len(moments) && t.life.ChecksIn; i++ {
		if moments[i].Sub(moments[i-1]) >= silenceLimit-checkInInterval {
			return true
		}
	}
	return false
}

func (t *lifeTrial) lost(id string) bool { return t.silent(id) || !t.life.Machines[id].Warned.IsZero() }

// excuse says why a machine was free to go, if it was.
func (t *lifeTrial) excuse(id string) end {
	m := t.life.Machines[id]
	if !m.Done.IsZero() && !m.Done.After(m.Gone) {
		return saidDone
	}
	if t.namedForEnd[id].by(m.Gone) {
		return named
	}
	for claim := range t.claimsOf[id] {
		if t.claimEnds[claim].by(m.Gone) {
			return t.claimEnds[claim].how
		}
	}
	switch {
	case !m.Warned.IsZero():
		return takenBack
	case t.silent(id) && len(m.Calls) == 0:
		return neverHeard
	case t.silent(id):
		return fellSilent
	case len(t.claimsOf[id]) > 0:
		return ""
	case m.Gone.Sub(m.Born) >= maxAge-time.Second: // Clouds round the time of birth down.
		return aged
	case t.crowded(m):
		return surplus
	}
	for _, claim := range slices.Sorted(maps.Keys(t.unseen)) {
		if t.unseen[claim] > 0 && t.claimEnds[claim].by(m.Gone) && t.claimEnds[claim].at.After(m.Born.Add(-maxAge)) {
			t.unseen[claim]--
			return standIn
		}
	}
	return ""
}

// crowded reports whether, at some time in a machine's life, more machines had no claim than there are spares.
// From outside, nobody can tell which of those were the spares.
func (t *lifeTrial) crowded(m machine) bool {
	// Their number rises only with a birth.
	for _, newcomer := range t.life.Machines {
		moment, idle := newcomer.Born, 0
		if moment.Before(m.Born) || moment.After(m.Gone) {
			continue
		}
		for id, other := range t.life.Machines {
			claimed := slices.ContainsFunc(slices.Collect(maps.Values(t.claimsOf[id])), moment.After)
			if !claimed && !other.Born.After(moment) && cmp.Or(other.Gone, t.life.At).After(moment) {
				idle++
			}
		}
		if idle > spares {
			return true
		}
	}
	return false
}

func (t *lifeTrial) checkLeftovers() {
	fit := 0
	for _, id := range t.Inventory {
		m := t.life.Machines[id]
		switch last := slices.MaxFunc(append([]time.Time{m.Born}, m.Calls...), time.Time.Compare); {
		case len(t.claimsOf[id]) > 0:
			t.find(leakedNode, "%s is left, and has served a claim", id)
		case t.life.ChecksIn && t.life.At.Sub(last) > silenceLimit:
			t.find(leakedNode, "%s is left, and is silent", id)
		case !m.Warned.IsZero():
			t.find(leakedNode, "%s is left, and is under notice", id)
		case fit == spares:
			t.find(leakedNode, "%s is left beside %d spares", id, spares)
		default:
			fit++
		}
	}
	for range spares - fit {
		t.find(missingNode, "%d spares are left of %d", fit, spares)
	}
}
