// Package events holds what scaler sends and receives on NATS: requests, results, progress events and their subjects.
package events

import (
	"encoding/json"
	"time"
)

// Action is what a request asks for.
type Action string

// The actions.
const (
	Set       Action = "set"
	Add       Action = "add"
	Remove    Action = "remove"
	Claim     Action = "claim"
	Release   Action = "release"
	Protect   Action = "protect"
	Unprotect Action = "unprotect"
	Replace   Action = "replace"
	Cancel    Action = "cancel"
	Pause     Action = "pause"
	Resume    Action = "resume"
	Forget    Action = "forget"
)

// Actions lists every action.
func Actions() []Action {
	return []Action{Set, Add, Remove, Claim, Release, Protect, Unprotect, Replace, Cancel, Pause, Resume, Forget}
}

// Direction is the kind of change that a pause holds. Empty means both.
type Direction string

// The directions.
const (
	Up   Direction = "up"
	Down Direction = "down"
)

// Defaults and limits of a request.
const (
	DefaultSource   = "default"
	DefaultTimeout  = 30 * time.Minute
	DefaultClaimTTL = time.Hour

	MaxRequestBytes = 64 << 10
	MaxNameBytes    = 128  // of an id, a source or a claim's name
	MaxNamedNodes   = 1000 // in Request.Nodes

	MaxLabels          = 16 // in Request.Labels
	MaxLabelKeyBytes   = 63
	MaxLabelValueBytes = 256
)

// Request asks for one change to a group. Zero values are left out on the wire, except the size or count
// that the action needs.
type Request struct {
	ID     string
	Source string
	Action Action

	Size      int           // set
	Count     int           // add, remove, claim
	Nodes     []string      // ids, names or provider ids: remove, release, protect, unprotect, replace
	Name      string        // claim, release
	TTL       time.Duration // claim, protect, pause
	Until     time.Time     // claim
	Request   string        // cancel: the id of an open request of the same source
	Direction Direction     // pause, resume

	Labels  map[string]string // claim: shown in status. A renewal without any keeps those that it has
	Partial bool              // claim: granted room as that appears, and completed when full
	Owner   string            // claim, release, cancel, unprotect: the source that an admin acts for
	Pool    string            // claim, release: set by workers, on the share that a member group has of a pool's claim
	Force   bool              // pass the group's maxRemoval, which only set, remove and replace can meet

	Reason   string
	Timeout  time.Duration
	Deadline time.Time
	Clamp    bool
	Atomic   bool
	DryRun   bool
}

// ResultID is the id under which the request is answered: its own, with "-dry-run" added for a dry run.
func (r Request) ResultID() string {
	if r.DryRun {
		return r.ID + "-dry-run"
	}
	return r.ID
}

// Key is a request's identity, as the three tokens that stand in its result's subject.
type Key struct {
	Group  string `json:"group"`
	Source string `json:"source"`
	ID     string `json:"id"`
}

// Envelope is a message from the requests stream, read as far as it could be.
type Envelope struct {
	Key Key
	// Group is the group as the subject spells it.
	Group string
	// Request has its ID and Source filled in, even when Err is set.
	Request Request
	// Echo is what the result repeats: the request as JSON or, when Err is set, the body's first KiB as a JSON string.
	Echo        json.RawMessage
	TraceParent string
	// Err says why the message is invalid.
	Err error
}
