// Package status reads how groups stand, from the documents that workers publish. It knows nothing of how they decide.
package status

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/scaler/scaler/internal/base/packed"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// Version is that of a document's public members. Members are added without changing it.
const Version = 1

// Document is the last message on a group's subject: one JSON object. It is also the group's record,
// so it is never behind a result. What only workers may rely on is in members named private.
type Document struct {
	// Format is the version of the private members.
	Format  int `json:"format"`
	Version int `json:"version"`
	Summary
	Tables map[TableName]Table `json:"tables"`
}

// Summary is what a document says without its tables. Its members are those of events.Status, but for the last seven.
type Summary struct {
	Group string `json:"group"`
	// Account and Provider are empty for a group that no worker ever served.
	Account  string            `json:"account,omitempty"`
	Provider string            `json:"provider,omitempty"`
	State    events.GroupState `json:"state"`
	Held     bool              `json:"held,omitempty"`

	Min    int `json:"min"`
	Max    int `json:"max"`
	Base   int `json:"base"`
	Target int `json:"target"`
	Size   int `json:"size"`
	Ready  int `json:"ready"`
	Epoch  int `json:"epoch"`

	SingleUse  bool                `json:"singleUse,omitempty"`
	MaxRemoval int                 `json:"maxRemoval,omitempty"`
	ChecksIn   bool                `json:"checksIn,omitempty"`
	DrainVia   string              `json:"drainVia,omitempty"`
	Spares     events.SpareStatus  `json:"spares,omitzero"`
	Health     events.HealthStatus `json:"health,omitzero"`

	// Members is set for a pool. Its nodes are in its members' documents.
	Members []events.MemberStatus `json:"members,omitempty"`

	Epochs    []events.EpochStatus   `json:"epochs,omitempty"`
	SoldOut   []events.SoldOutStatus `json:"soldOut,omitempty"`
	LastError *events.ErrorStatus    `json:"lastError,omitempty"`
	NextTry   time.Time              `json:"nextTry,omitzero"`

	LastFailed *events.FailedRequest `json:"lastFailed,omitempty"`

	// Specs counts the spec and its fallbacks.
	Specs int `json:"specs,omitempty"`
	// Open counts the requests that have no result yet.
	Open   int  `json:"open"`
	Paused bool `json:"paused,omitempty"`
	// Ordered counts the nodes that the cloud may have heard of, and that no list has shown.
	Ordered int          `json:"ordered,omitempty"`
	Cloud   Cloud        `json:"cloud,omitzero"`
	Cursor  Cursor       `json:"cursor"`
	History HistoryState `json:"history,omitzero"`
}

// MainSpec names a group's own spec where nothing else tells it apart.
const MainSpec = "the main spec"

// Cloud is how the provider's lists stand.
type Cloud struct {
	// Listed is set once a list has given the base its first value, and Failing while lists fail.
	Listed  bool `json:"listed,omitempty"`
	Failing bool `json:"failing,omitempty"`
	// Bounds are the cloud's own, if it has any.
	Bounds *providers.Bounds `json:"bounds,omitempty"`
}

// Cursor is the last request that was read.
type Cursor struct {
	Sequence uint64    `json:"sequence"`
	Time     time.Time `json:"time,omitzero"`
}

// TableName says what a table's rows are.
type TableName string

// The tables. One with no rows is left out.
const (
	Nodes    TableName = "nodes"
	Claims   TableName = "claims"
	Requests TableName = "requests"
	Pauses   TableName = "pauses"
	Removed  TableName = "removed"
	// History has the lines that the history stream is not known to have.
	History TableName = "history"
	// Shares is a pool's, and has no public member.
	Shares TableName = "shares"
	// These have one row, numbered 1. That of Private has no public member.
	Settings TableName = "settings"
	Private  TableName = "private"
)

// Table is a list of any length, of which a save sends only what has changed. To read it, start with no rows and lay
// over them those of each page in turn, then Rows.
type Table struct {
	Pages []Page `json:"pages,omitempty"`
	Rows  Rows   `json:"rows,omitempty"`
}

// Rows are keyed by numbers that give their order. Null takes an earlier row of that number away. Many are stored
// packed.
type Rows map[uint64]json.RawMessage

// UnmarshalJSON reads rows, packed or not.
func (r *Rows) UnmarshalJSON(data []byte) error {
	data, err := packed.Unpack(data)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, (*map[uint64]json.RawMessage)(r))
}

// Page names some Rows that never change: the bodies of its parts, end to end, are one JSON value. A page is deleted
// once a newer document does without it, so a reader that misses one starts again.
type Page struct {
	ID    string `json:"id"`
	Parts int    `json:"parts"`
}

// Subject is that of a page's nth part, counted from 0, below the namespace's "state.page.".
func (p Page) Subject(group string, table TableName, n int) string {
	return fmt.Sprintf("%s.%s.%s.%d", group, table, p.ID, n)
}
