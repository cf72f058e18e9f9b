package status

import (
	"encoding/json"
	"time"
)

// HistoryState is how a group's history stands.
type HistoryState struct {
	// At is the time of its last line. The lines up to then are in the stream, in the table History, or lost.
	At time.Time `json:"at,omitzero"`
	// Stuck is set while the stream takes no lines, and Missed counts the entries that were lost for that.
	Stuck  bool   `json:"stuck,omitempty"`
	Missed uint64 `json:"missed,omitempty"`
}

// HistoryLine is a row of History, and a line of a message of the history stream: what one decision changed.
type HistoryLine struct {
	// At orders a group's lines, and After is that of the line before, if the record knew of one.
	At    time.Time `json:"at"`
	After time.Time `json:"after,omitzero"`
	// Entries are numbered for each group from 1. First is the number of this line's first, and Count how many it has.
	First uint64 `json:"first"`
	Count int    `json:"count"`
	// Target and Ready are the group's size from then on.
	Target int `json:"target"`
	Ready  int `json:"ready"`
	// Entries is an array of events.HistoryEntry with no group. It may be packed.
	Entries json.RawMessage `json:"entries"`
}
