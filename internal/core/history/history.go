// Package history keeps the changes in a group's machines from the decision that makes them until the history stream has them.
package history

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/base/jsonout"
	"github.com/scaler/scaler/internal/base/packed"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// maxWaiting is how many bytes of lines a record keeps while the stream takes none. Past that the oldest are lost, which
// the numbers of the next ones show.
const maxWaiting = 512 << 10

// Line is one line of a message of the history stream, as schemas/history.schema.json describes it. It never changes.
type Line struct {
	// At is later than that of any line of the group before it, even one of a record that has been lost or restored since.
	// So a line that is no later than the stream's last is there already.
	At    time.Time `json:"at"`
	Count int       `json:"count"`
	JSON  []byte    `json:"-"`
}

// UnmarshalJSON keeps the line as it is.
func (l *Line) UnmarshalJSON(data []byte) error {
	type members Line
	l.JSON = slices.Clone(data)
	return json.Unmarshal(data, (*members)(l))
}

// Size is how large a group is, and should be.
type Size struct {
	Target int `json:"target"`
	Ready  int `json:"ready"`
}

// History is a group's end of the history stream.
type History struct {
	// Entries counts those that there have been, and Missed those of them that were lost. At and Size are the last line's.
	Entries uint64    `json:"entries,omitempty"`
	Missed  uint64    `json:"missed,omitempty"`
	At      time.Time `json:"at,omitzero"`
	Size    Size      `json:"size,omitzero"`
	// Stuck is set while the stream takes no lines.
	Stuck bool `json:"stuck,omitempty"`
	// Waiting are not known to be stored, oldest first.
	Waiting []*Line `json:"-"`
}

// Receipt is how the storing of lines has gone.
type Receipt struct {
	// UpTo is the last line that is stored. Failed is set if the next could not be.
	UpTo   time.Time
	Failed bool
}

// Hear drops the lines that are stored, and the oldest of too many that cannot be.
func (h *History) Hear(receipt *Receipt) {
	if receipt != nil {
		h.Stuck = receipt.Failed
		h.Waiting = slices.DeleteFunc(h.Waiting, func(l *Line) bool { return !l.At.After(receipt.UpTo) })
	}
	if !h.Stuck {
		return
	}
	size := 0
	for _, line := range h.Waiting {
		size += len(line.JSON)
	}
	for ; size > maxWaiting; h.Waiting = h.Waiting[1:] {
		size, h.Missed = size-len(h.Waiting[0].JSON), h.Missed+uint64(h.Waiting[0].Count)
	}
}

// Write ends a decision, with lines of up to about limit bytes for its entries, or one for a change of size alone.
func (h *History) Write(now time.Time, entries []events.HistoryEntry, size Size, limit int) {
	for len(entries) > 0 || size != h.Size {
		at := turn.Latest(now, h.At.Add(time.Nanosecond))
		out := make(jsonout.Buffer, 0, min(200*(len(entries)+1), limit)).Time(`{"at":`, at.UTC()).OptionalTime(`,"after":`, h.At).
			Uint(`,"first":`, h.Entries+1).Int(`,"target":`, size.Target).Int(`,"ready":`, size.Ready).Raw(`,"entries":`)
		start, count := len(out), 0
		for out = out.Raw("["); count < len(entries); count++ {
			before := len(out)
			if count > 0 {
				out = out.Raw(",")
			}
			if out = appendEntry(out, &entries[count]); len(out) > limit && count > 0 {
				out = out[:before]
				break
			}
		}
		out = jsonout.Buffer(packed.Tail(out.Raw("]"), start)).Int(`,"count":`, count).Raw("}")
		h.Waiting = append(h.Waiting, &Line{At: at, Count: count, JSON: slices.Clone(out)})
		h.Entries, h.At, h.Size, entries = h.Entries+uint64(count), at.UTC(), size, entries[count:]
	}
}

// appendEntry is encoding/json at a fifth of the cost, less the group. A burst makes three entries for each request.
func appendEntry(b jsonout.Buffer, e *events.HistoryEntry) jsonout.Buffer {
	b = b.Time(`{"time":`, e.Time).Text(`,"node":`, e.Node).OptionalText(`,"name":`, e.Name).Text(`,"kind":`, string(e.Kind)).
		OptionalText(`,"source":`, e.Source).OptionalText(`,"claim":`, e.Claim).OptionalText(`,"pool":`, e.Pool).
		OptionalText(`,"request":`, e.Request).OptionalText(`,"by":`, e.By).
		OptionalText(`,"cause":`, string(e.Cause)).OptionalTime(`,"since":`, e.Since).OptionalText(`,"instanceType":`, e.InstanceType)
	if len(e.Labels) > 0 {
		labels, _ := json.Marshal(e.Labels) // text always encodes
		b = append(b.Raw(`,"labels":`), labels...)
	}
	if e.Price != 0 {
		b = b.Float(`,"price":`, e.Price)
	}
	return b.Raw("}")
}
