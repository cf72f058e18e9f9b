package events

import (
	"strings"
	"time"
)

// Change is what a [HistoryEntry] says happened to a machine.
type Change string

// The changes. A life is created, usually ready, held and freed any number of times, and removed.
const (
	ChangeCreated Change = "created"
	ChangeReady   Change = "ready"
	ChangeHeld    Change = "held"
	ChangeFreed   Change = "freed"
	ChangeRemoved Change = "removed"
)

// Cause is why a machine was freed or removed, or that it was adopted rather than made.
type Cause string

// The causes.
const (
	CauseRequested   Cause = "requested"    // a set or a remove took it
	CauseReleased    Cause = "released"     // its claim shrank or was released
	CauseExpired     Cause = "expired"      // its claim ran out
	CauseDone        Cause = "done"         // it said that its work was over
	CauseSurplus     Cause = "surplus"      // nobody needed it
	CauseRolled      Cause = "rolled"       // a roll replaced it
	CauseMaxAge      Cause = "max_age"      // it was older than maxAge
	CauseBootTimeout Cause = "boot_timeout" // it was not ready in time
	CauseUnhealthy   Cause = "unhealthy"    // it was silent, stopped or failed
	CauseInterrupted Cause = "interrupted"  // the cloud took its capacity back
	CauseOutside     Cause = "outside"      // somebody other than scaler made or deleted it, or scaler was told to forget it
	CauseFailed      Cause = "failed"       // it failed before it was put to use
)

// HistoryEntry is one change in a machine's life. What does not apply is left out.
type HistoryEntry struct {
	Time  time.Time `json:"time"`
	Group string    `json:"group"`
	// Node is its id. Name is set on created and removed, if it has another.
	Node string `json:"node"`
	Name string `json:"name,omitempty"`
	Kind Change `json:"kind"`

	// Source and Claim name the claim that it was made for, is given to, or was freed by. With no Claim, Source sent Request.
	Source string `json:"source,omitempty"`
	Claim  string `json:"claim,omitempty"`
	// Pool is set if the claim is one of that pool's.
	Pool   string            `json:"pool,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	// Request is the id of the request that did it, and By its sender, if that is not Source.
	Request string `json:"request,omitempty"`
	By      string `json:"by,omitempty"`
	Cause   Cause  `json:"cause,omitempty"`

	// Each held, freed and removed ends a stretch of the life, which began at Since. That of a freed was its holder's: the
	// claim's, or with no Claim the base's. The others were idle. Price is the cost of an hour.
	Since        time.Time `json:"since,omitzero"`
	InstanceType string    `json:"instanceType,omitempty"`
	Price        float64   `json:"price,omitempty"`
}

// HistoryStream names the stream of the machines' lives.
func (n Namespace) HistoryStream() string { return strings.ToUpper(string(n)) + "_HISTORY" }

// HistorySubject is where a group's history is kept.
func (n Namespace) HistorySubject(group string) string { return string(n) + ".history." + group }
