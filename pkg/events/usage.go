package events

import "time"

// GapCause is why a part of a history is not there.
type GapCause string

// The causes of a gap.
const (
	GapLost      GapCause = "lost"      // the stream did not take it, or it was deleted from there
	GapExpired   GapCause = "expired"   // it is older than the stream's max age
	GapRestarted GapCause = "restarted" // the group's record was lost or restored, so changes may be missing or told twice
)

// HistoryGap is a time of which a group's history is not whole.
type HistoryGap struct {
	Group string   `json:"group"`
	Cause GapCause `json:"cause"`
	// From is zero if nothing earlier is kept.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to"`
	// Missing counts the entries, if that is known.
	Missing uint64 `json:"missing,omitempty"`
}

// The keys of the rows that no user named. A source, claim or label that is spelled like one is put in double quotes.
const (
	UsageBase = "(base)" // the base held it
	UsageIdle = "(idle)" // nobody held it: it was booting, spare, warm or leaving
	UsageNone = "(none)" // the claim lacks the label, or the provider names no instance type
)

// UsageRow is the machine time that one key accounts for.
type UsageRow struct {
	// Start is that of the row's bucket, if the window was split.
	Start       time.Time `json:"start,omitzero"`
	Key         string    `json:"key"`
	NodeSeconds float64   `json:"nodeSeconds"`
	// Cost is an estimate, from the prices in the workers' configuration.
	Cost float64 `json:"cost"`
}

// Usage divides the machines' lives within a window.
type Usage struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// Rows are in order of Start, and then the largest first.
	Rows []UsageRow `json:"rows"`
	// UnpricedSeconds is how much of the rows' time was that of nodes with no price, and so is in no Cost.
	UnpricedSeconds float64 `json:"unpricedSeconds"`
	// Gaps may have held stretches that the rows lack.
	Gaps []HistoryGap `json:"gaps,omitempty"`
}
