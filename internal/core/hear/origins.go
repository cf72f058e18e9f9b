package hear

import (
	"maps"
	"slices"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/pkg/events"
)

// Origins says in the history whom each new node was made for. One step serves many, so a lane's nodes are counted off
// in the order that they would be given out.
func Origins(b *books.Books) {
	if len(b.History) == 0 {
		return
	}
	created := make(map[string]*events.HistoryEntry, len(b.History)/2)
	for i := range b.History {
		if entry := &b.History[i]; entry.Kind == events.ChangeCreated && entry.Cause == "" {
			created[entry.Node] = entry
		}
	}
	booting := map[uint64][]*fleet.Node{}
	for _, node := range b.Fleet.Where(fleet.In(fleet.Booting)) {
		booting[node.For] = append(booting[node.For], node)
	}
	countOff := func(lane uint64, n int, holder demand.Holder, open *answers.Open) {
		defer b.ActFor(open)()
		nodes := booting[lane]
		n = min(max(n, 0), len(nodes))
		for _, node := range nodes[:n] {
			if entry := created[node.ID]; entry != nil {
				b.Fleet.Attribute(entry, holder, b.Actor)
			}
		}
		booting[lane] = nodes[n:]
	}
	for _, open := range b.Answers.Open {
		countOff(books.LaneOf(open), open.Want, open.Holder, open)
	}
	lacking := b.AllUnawaited()
	for _, holder := range slices.Sorted(maps.Keys(lacking)) {
		if claim := b.Demand.Claim(holder); claim != nil {
			countOff(claim.Pin.Lane, lacking[holder], holder, nil)
		}
	}
	if roll := b.Answers.First((*answers.Open).Rolls); roll != nil {
		countOff(books.SharedLane, max(b.Surge(), 0)+roll.Vacated, demand.TheBase, roll)
	}
}
