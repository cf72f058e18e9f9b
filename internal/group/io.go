package group

import (
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// Input is everything that has happened since the last decision.
type Input struct {
	Now time.Time
	// Seed is random. It feeds jitter, record ids and step keys.
	Seed  uint64
	Setup Setup

	// Requests follow the cursor, in order and with none left out.
	Requests []Request
	// Horizon is a time before which no request was stored but those decided or in Requests.
	Horizon time.Time
	// Awaited is when the newest request was stored that the worker holds back for a fresh list.
	Awaited time.Time

	List    *List
	Answers []Answer
	// Templates is what the provider tells of the group's specs, by spec id.
	Templates map[string]providers.Template
	Replies   []Reply
	Booked    *Booked
	// Stored are results of the outbox that the results stream now has.
	Stored []events.Key
}

// Setup is how this worker can serve the group.
type Setup struct {
	// Settings are those to apply, or nil to keep the record's.
	Settings *Settings
	// Agreed is set when all the live workers that serve the group have the same settings.
	Agreed bool
	// Served is set when this worker can reach the group's provider.
	Served bool
	// Counted is set when that provider is a providers.Withdrawer.
	Counted bool
	// Templated is set when it is a providers.Templater.
	Templated bool
	// Started is when this worker began to take work.
	Started time.Time
}

// Request is one message of the stream.
type Request struct {
	events.Envelope
	Sequence    uint64
	Stored      time.Time
	Fingerprint string
	// Ended is set if the results stream answers its key, and EndedAs is that result's fingerprint.
	Ended   bool
	EndedAs string
}

// List is the answer to an Effects.Observe.
type List struct {
	Began       time.Time
	Observation providers.Observation
	Err         error
}

// Answer is what a provider said to a step.
type Answer struct {
	Key     string
	Grown   providers.GrowReceipt
	Removed providers.RemoveReceipt
	Err     error
}

// Effects is what the worker does once it has saved the record. It also publishes the record's outbox.
type Effects struct {
	// Consumed is how many of the input's requests were read. The worker offers the rest again.
	Consumed int
	// Observe asks for a list. It changes nothing, so it need not wait for the save.
	Observe *Observe
	// Calls are to be sent once each, and each must be answered.
	Calls []Step
	// Asks and Book must each be answered, too.
	Asks   []Ask
	Book   *Booking
	Events []events.Event

	// Due is the next timer that a request could still call off. It fires only once a Horizon has passed it.
	Due time.Time
	// Wake is when to decide again, if nothing happens sooner.
	Wake time.Time
}

// Observe asks for a list of the group.
type Observe struct {
	Began     time.Time
	Following []providers.Followed
}

// Memory is what the owner of a group knows beside the record. It starts empty after every load, which is
// what makes settleTime start again on a takeover.
type Memory struct {
	since    time.Time
	horizon  time.Time
	inFlight map[string]time.Time

	listing     time.Time // when the list under way began
	tried       time.Time // when the last list that was answered began
	triedUntil  time.Time // and when it ended
	listed      time.Time // when the last good list began
	listWanted  time.Time // a list that begins at this time or later is needed
	listTries   Tries
	listFailure *failure

	// excess is the last list's. promised is how much of its undelivered capacity scaler did not ask for.
	excess, promised int
	// called is the last time at which a step was open.
	called time.Time
	hold   string

	// refusals has the last refusal of each spec that is passed over.
	refusals map[string]*failure

	asked   map[string]asked
	asking  int
	resumed time.Time

	scheduled    bool
	schedules    []Schedule
	nextSchedule time.Time

	ledger ledger
	// templated is set once the provider has been asked for templates.
	templated bool
}

// Hold says why the last decision held the group, if it did.
func (m *Memory) Hold() string { return m.hold }

// patience is how long a request is held back for a fresh list before it is decided on what the record knows.
const patience = 2 * time.Second

// NeedsList reports whether a fresh list could change how the request is decided.
func (r *Request) NeedsList() bool { return r.Err == nil && !overtakes(r.Request.Action) }

// DecideAt returns when a request that needs a list should be offered at the latest: now, if a list has been
// tried since it was stored or if waiting for one is no use.
func (m *Memory) DecideAt(stored, now time.Time) time.Time {
	if !m.tried.Before(stored) || m.listFailure != nil || m.hold != "" {
		return now
	}
	from := latest(stored, earliest(m.since, now))
	if !m.listing.IsZero() {
		from = earliest(from, m.listing)
	}
	return latest(from.Add(patience), now)
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// earliest takes the zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}
