package engine

import (
	"encoding/json"
	"errors"

	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/group"
)

// A stray is a group that has requests and was never served. Any sender can make up thousands, so they share a few
// turns, and have a record, which every list of the groups reads, only while results are on their way out. At other
// times a bookmark keeps the cursor.

const maxStrayTurns = 4

// mayBeStray reports whether the next turn has to queue with those of strays. One that has a record does not, so that
// records go as fast as they come.
func (l *loop) mayBeStray() bool {
	return l.s.fleet.Load().Config.Groups[l.token] == nil && (l.tenure == nil || l.tenure.revision.Sequence == 0)
}

// blankRecord is for a group that has none.
func (l *loop) blankRecord() (*group.Record, error) {
	record := &group.Record{Format: group.Format, Group: l.token}
	bookmark, err := l.s.Store.Load(l.ctx, store.Bookmarks, l.token)
	if bookmark.Data != nil {
		err = json.Unmarshal(bookmark.Data, &record.Cursor)
	}
	return record, err
}

// spareRecord reports whether a group can do without a record for now, and if so sees that it has none.
// Requests that only wait need none, since the stream has them.
func (l *loop) spareRecord(t *tenure) bool {
	record := t.record
	if record.Settings != nil || len(record.Outbox) > 0 {
		return false
	}
	if len(record.Parked) > 0 {
		return t.revision.Sequence == 0
	}
	if record.Cursor != (group.Cursor{}) && (t.revision.Sequence != 0 || record.Cursor != t.loadedAt) {
		data, err := json.Marshal(record.Cursor)
		if err == nil {
			_, err = l.s.Store.Put(l.ctx, store.Bookmarks, l.token, data, l.s.strayTTL)
		}
		if err != nil {
			return false
		}
	}
	if t.revision.Sequence != 0 && l.s.Store.Delete(l.ctx, store.Groups, l.token, t.revision) != nil {
		return false
	}
	t.revision, t.saved, t.loadedAt = store.Revision{}, 0, record.Cursor
	return true
}

// unfounded reports whether a turn would carry out requests of a group that has no record. Since they were looked up,
// a worker that takes the group for a stray may have refused them and deleted its record, which no swap would show.
func (t *tenure) unfounded(input group.Input) bool {
	return t.revision.Sequence == 0 && input.Setup.Settings != nil && len(input.Requests)+len(t.record.Parked) > 0
}

// found gives the group a record, and has the next turn start from that.
func (l *loop) found(t *tenure) error {
	l.endTenure()
	data, err := (&group.Record{Format: group.Format, Group: l.token, Cursor: t.loadedAt}).Encode()
	if err == nil {
		_, err = l.s.Store.Swap(l.ctx, store.Groups, l.token, store.Revision{}, data, l.s.strayTTL)
	}
	if err != nil && !errors.Is(err, store.ErrLost) {
		return err
	}
	l.poke()
	return nil
}
