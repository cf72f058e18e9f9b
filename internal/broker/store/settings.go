package store

import (
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// FeedLinger is how long the server keeps a worker's consumer that nobody listens to.
const FeedLinger = 10 * time.Second

// change is a setting of an existing stream that should be otherwise.
type change struct {
	// setting is its name in a stream's JSON, and what it has to be.
	setting string
	// vital means that a promise is broken without it.
	vital bool
	// apply is nil where only a new stream can have it.
	apply func()
}

// changesFor compares a stream with the one that a worker would make. Whatever it does not name is the operator's.
// Each change applies to have.
func (s *Store) changesFor(have *jetstream.StreamConfig, want jetstream.StreamConfig, leastAge time.Duration) (changes []change) {
	requests, state := want.Name == s.Namespace.RequestsStream(), want.Name == s.StateStream()
	// Progress may be lost, and a gap in the history shows as one.
	history := want.Name == s.Namespace.HistoryStream()
	promised := want.Name != s.Namespace.EventsStream() && !history
	check := func(wrong bool, setting string, vital bool, apply func()) {
		if wrong {
			changes = append(changes, change{setting, vital, apply})
		}
	}

	check(promised && have.Storage != jetstream.FileStorage, "storage: file", true, nil)
	check(promised && have.PersistMode != jetstream.DefaultPersistMode, "persist_mode: default", true, nil)
	check(have.Sealed, "sealed: false", promised, nil)
	check(have.Mirror != nil, "mirror: none", promised, nil)
	// A request is one wherever it comes from, but a copied result or record is not this installation's word.
	check(!requests && len(have.Sources) > 0, "sources: none", promised, nil)
	check(have.AllowMsgCounter, "allow_msg_counter: false", promised, nil)
	// A sender could have the server write on another source's subject.
	check(requests && have.AllowMsgSchedules, "allow_msg_schedules: false", true, nil)
	check(requests && have.AllowMsgTTL, "allow_msg_ttl: false", false, nil)
	check(state && have.DenyPurge, "deny_purge: false", false, nil)
	check(have.Retention == jetstream.WorkQueuePolicy, "retention: limits", promised, nil)
	check(have.Retention == jetstream.InterestPolicy, "retention: limits", promised, func() { have.Retention = jetstream.LimitsPolicy })

	check(!slices.Equal(have.Subjects, want.Subjects), "subjects: "+want.Subjects[0], promised, func() { have.Subjects = want.Subjects })
	check(have.SubjectTransform != nil, "subject_transform: none", promised, func() { have.SubjectTransform = nil })
	check(have.RePublish != nil && s.isStored(have.RePublish.Destination), "republish: none", true, func() { have.RePublish = nil })
	check(have.NoAck, "no_ack: false", promised, func() { have.NoAck = false })
	check(want.AllowDirect && !have.AllowDirect, "allow_direct: true", promised, func() { have.AllowDirect = true })
	check(want.AllowMsgTTL && !have.AllowMsgTTL, "allow_msg_ttl: true", true, func() { have.AllowMsgTTL = true })
	check(have.SubjectDeleteMarkerTTL != 0, "subject_delete_marker_ttl: 0", promised, func() { have.SubjectDeleteMarkerTTL = 0 })
	// One sender's header would wipe out everybody's requests.
	check(have.AllowRollup, "allow_rollup_hdrs: false", requests, func() { have.AllowRollup = false })
	check(requests && have.Duplicates > duplicateWindow, "duplicate_window: "+duplicateWindow.String(), true, func() { have.Duplicates = duplicateWindow })
	linger := have.ConsumerLimits.InactiveThreshold
	check(requests && linger > 0 && linger < FeedLinger, "consumer_limits: none", true, func() { have.ConsumerLimits = jetstream.StreamConsumerLimits{} })

	// A sender hears that its request is too large. A result or a record would wait for ever.
	check(promised && !requests && have.MaxMsgSize > 0 && int64(have.MaxMsgSize) < s.Conn.MaxPayload(), "max_msg_size: -1", true, func() { have.MaxMsgSize = -1 })
	limited := have.MaxMsgs > 0 || have.MaxBytes > 0
	check(!history && have.Discard != want.Discard, "discard: "+strings.ToLower(strings.TrimPrefix(want.Discard.String(), "Discard")), promised && limited, func() {
		have.Discard, have.DiscardNewPerSubject = want.Discard, false
	})
	check(requests && have.MaxMsgsPerSubject > 0 && !have.DiscardNewPerSubject, "discard_new_per_subject: true", true, func() { have.DiscardNewPerSubject = true })
	check(state && have.DiscardNewPerSubject, "discard_new_per_subject: false", true, func() { have.DiscardNewPerSubject = false })
	check(state && have.MaxMsgsPerSubject != 1, "max_msgs_per_subject: 1", true, func() { have.MaxMsgsPerSubject = 1 })

	check(outlasts(leastAge, have.MaxAge), "max_age: "+leastAge.String(), true, func() { have.MaxAge = leastAge })
	return changes
}

// isStored reports whether a subject could be one of a request, a result or a record.
func (s *Store) isStored(subject string) bool {
	namespace, rest, _ := strings.Cut(subject, ".")
	kind, _, _ := strings.Cut(rest, ".")
	couldBe := func(token string, words ...string) bool {
		return slices.Contains(words, token) || strings.ContainsAny(token, "*>{$")
	}
	return couldBe(namespace, string(s.Namespace)) && couldBe(kind, "request", "result", "state", "history")
}

// keepAge is shorter than any retention, so it never changes a stream's.
const keepAge time.Duration = -1

// outlasts compares retentions, where zero is for ever.
func outlasts(a, b time.Duration) bool { return b != 0 && (a == 0 || a > b) }
