package gateway

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nuid"

	"github.com/scaler/scaler/pkg/events"
)

// An episode is an alert from its start to its resolution. Two facts about it are kept in the requests themselves,
// so the forms of both must never change:
//
//   - It is over once a release has the id that its fingerprint and start spell.
//   - A live claim's reason ends with the starts that its firings have carried. There can be several, because a
//     restarted sender forgets the start, and one that merges two copies keeps the earlier.
const (
	startsMark      = " since "
	startsSeparator = ", "
	// These keep a reason within what a group's record holds of it.
	maxStarts     = 4
	maxAlertRunes = 40
)

func (a alert) episodeID(start time.Time) string {
	return fmt.Sprintf("alert-%s-%d", a.fingerprint, start.UnixMilli())
}

func (a alert) resolutionID(start time.Time) string { return a.episodeID(start) + "-resolved" }

// claim has a new id each time, because a repeat cannot be told from a redelivery and must renew. A redelivery does
// no harm: a claim states a size, not a change.
func (a alert) claim(live []time.Time) events.Request {
	starts := distinct(append(slices.Clone(live), a.startsAt))
	var written []string
	for _, start := range starts[max(len(starts)-maxStarts, 0):] {
		written = append(written, start.Format(time.RFC3339Nano))
	}
	return events.Request{
		ID: a.episodeID(a.startsAt) + "-" + nuid.Next(), Action: events.Claim, Name: a.fingerprint, Count: a.count, TTL: a.ttl,
		// Nobody reads an alert's result, so as many nodes as are allowed beat a failure.
		Clamp:  true,
		Reason: a.title() + " firing" + startsMark + strings.Join(written, startsSeparator),
	}
}

// releases ends the episode under each start that it has had. If the claim is by now a later episode's, the one
// release names a claim that does not exist: it changes nothing, and is still remembered.
func (a alert) releases(live []time.Time) (requests []events.Request, outcome alertOutcome) {
	release := func(name string, start time.Time) events.Request {
		return events.Request{ID: a.resolutionID(start), Action: events.Release, Name: name, Reason: a.title() + " resolved"}
	}
	if slices.ContainsFunc(live, func(start time.Time) bool { return start.After(a.startsAt) && !start.Before(a.endsAt) }) {
		return []events.Request{release(a.fingerprint+"-superseded", a.startsAt)}, stale
	}
	for _, start := range distinct(append(slices.Clone(live), a.startsAt)) {
		requests = append(requests, release(a.fingerprint, start))
	}
	return requests, released
}

func (a alert) title() string {
	return fmt.Sprintf("alert %.*s", maxAlertRunes, cmp.Or(a.name, a.fingerprint))
}

// startsIn reads a claim's reason. It finds none in a claim that no alert made.
func startsIn(reason string) (starts []time.Time) {
	mark := strings.LastIndex(reason, startsMark)
	if mark < 0 {
		return nil
	}
	for text := range strings.SplitSeq(reason[mark+len(startsMark):], startsSeparator) {
		if start, err := time.Parse(time.RFC3339, text); err == nil {
			starts = append(starts, start)
		}
	}
	return starts
}

func distinct(starts []time.Time) []time.Time {
	slices.SortFunc(starts, time.Time.Compare)
	return slices.CompactFunc(starts, time.Time.Equal)
}
