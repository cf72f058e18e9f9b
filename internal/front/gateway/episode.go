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
//   - Its resolutions are the releases whose ids its fingerprint and start spell, and their reasons give its end.
//     There can be several: a sender that lost touch with its rules resolves alerts that come back with the same start.
//   - A live claim's reason ends with the starts that its firings have carried. There can be several, because a
//     restarted sender forgets the start, and one that merges two copies keeps the earlier.
const (
	startsMark      = " since "
	startsSeparator = ", "
	endMark         = " resolved at "
	// lateWindow is how long past an episode's end a firing is taken for one that was held up on its way.
	lateWindow = 5 * time.Minute
	// These keep a reason within what a group's record holds of it.
	maxStarts     = 4
	maxAlertRunes = 40
)

func (a alert) episodeID(start time.Time) string {
	return fmt.Sprintf("alert-%s-%d", a.fingerprint, start.UnixMilli())
}

// resolutionID is for the resolution that has so many before it.
func (a alert) resolutionID(start time.Time, earlier int) string {
	if earlier == 0 {
		return a.episodeID(start) + "-resolved"
	}
	return fmt.Sprintf("%s-resolved-%d", a.episodeID(start), earlier+1)
}

// resolution is a stored release. Its endsAt is zero if it gave none.
type resolution struct{ endsAt, stored time.Time }

func newResolution(reason string, stored time.Time) *resolution {
	r := &resolution{stored: stored}
	if mark := strings.LastIndex(reason, endMark); mark >= 0 {
		r.endsAt, _ = time.Parse(time.RFC3339, reason[mark+len(endMark):])
	}
	return r
}

// recent trusts no end that lay in the future, or a wrong clock could silence an alert for good.
func (r resolution) recent() bool {
	return time.Since(r.stored) < lateWindow && (r.endsAt.IsZero() || time.Since(r.endsAt) < lateWindow)
}

// claim has a new id each time, because a repeat cannot be told from a redelivery and must renew. A redelivery does
// no harm: a claim states a size, not a change.
func (a alert) claim(live []time.Time) events.Request {
	reason, starts := a.title()+" firing", a.starts(live)
	separator := startsMark
	for _, start := range starts[max(len(starts)-maxStarts, 0):] {
		reason, separator = reason+separator+start.Format(time.RFC3339Nano), startsSeparator
	}
	return events.Request{
		ID: a.episodeID(cmp.Or(a.startsAt, time.Now())) + "-" + nuid.Next(), Action: events.Claim, Name: a.fingerprint,
		Count: a.count, TTL: a.ttl, Reason: reason,
		// Nobody reads an alert's result, so as many nodes as are allowed beat a failure.
		Clamp: true,
	}
}

func (a alert) release(name, id string) events.Request {
	reason := a.title() + " resolved"
	if !a.endsAt.IsZero() {
		reason = a.title() + endMark + a.endsAt.Format(time.RFC3339Nano)
	}
	return events.Request{ID: id, Action: events.Release, Name: name, Reason: reason}
}

// supersededBy reports whether a claim with these starts is a later episode's. Without an end, a later start may be
// this episode's own, which has moved, unless it is known to have been resolved before.
func (a alert) supersededBy(live []time.Time, resolvedBefore bool) bool {
	return !a.startsAt.IsZero() && (resolvedBefore || !a.endsAt.IsZero()) &&
		slices.ContainsFunc(live, func(start time.Time) bool { return start.After(a.startsAt) && !start.Before(a.endsAt) })
}

// starts adds the alert's own to those of its claim.
func (a alert) starts(live []time.Time) []time.Time {
	starts := slices.DeleteFunc(append(slices.Clone(live), a.startsAt), time.Time.IsZero)
	slices.SortFunc(starts, time.Time.Compare)
	return slices.CompactFunc(starts, time.Time.Equal)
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
