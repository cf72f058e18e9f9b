package simulation

import (
	"slices"

	"github.com/scaler/scaler/internal/group"
)

// purge takes some answered requests out of the stream, and lets the results of others lapse, so that only the
// cursor keeps those from counting again.
func (g *Group) purge() {
	read := g.Record().Cursor.Sequence
	g.note("the stream is purged, up to %d", read)
	for _, message := range g.stream[:read] {
		if _, answered := g.Results[message.Key.ID]; !answered {
			continue
		}
		g.purged[message.Sequence] = g.purged[message.Sequence] || g.w.oneIn(2)
		g.lapsed[message.Key.ID] = !slices.ContainsFunc(g.stream[read:], func(r group.Request) bool { return r.Key == message.Key })
	}
}

// after lists the requests that the stream has after a sequence.
func (g *Group) after(sequence uint64) []group.Request {
	if len(g.purged) == 0 {
		return g.stream[sequence:]
	}
	return slices.DeleteFunc(slices.Clone(g.stream[sequence:]), func(r group.Request) bool { return g.purged[r.Sequence] })
}

// resume is the sequence after which a worker that loads a cursor reads on.
func (g *Group) resume(cursor group.Cursor) uint64 {
	sequence, _ := cursor.Resume(func(from uint64) (group.Cursor, error) { // this stream never fails
		if left := g.after(from - 1); len(left) > 0 {
			return group.Cursor{Sequence: left[0].Sequence, Time: left[0].Stored}, nil
		}
		return group.Cursor{}, nil
	})
	return sequence
}
