package hear

import (
	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/pkg/events"
)

// Origins says in the history which request each new node was made for. One step serves many, so a lane's nodes are
// counted off against its requests, oldest first.
func Origins(b *books.Books) {
	if len(b.Answers.Open) == 0 || len(b.History) == 0 {
		return
	}
	created := make(map[string]*events.HistoryEntry, len(b.History))
	for i := range b.History {
		if entry := &b.History[i]; entry.Kind == events.ChangeCreated && entry.Cause == "" {
			created[entry.Node] = entry
		}
	}
	booting := map[uint64][]*fleet.Node{}
	for _, node := range b.Fleet.Where(fleet.In(fleet.Booting)) {
		booting[node.For] = append(booting[node.For], node)
	}
	credit := func(open *answers.Open, n int) {
		nodes := booting[books.LaneOf(open)]
		n = min(n, len(nodes))
		for _, node := range nodes[:n] {
			if entry := created[node.ID]; entry != nil {
				entry.Source, entry.Request = open.Source(), open.ID()
				if claim := b.Demand.Claim(open.Holder); claim != nil {
					if entry.Source, entry.Claim = claim.Source, claim.Name; claim.Source != open.Source() {
						entry.By = open.Source()
					}
				}
			}
		}
		booting[books.LaneOf(open)] = nodes[n:]
	}
	for _, open := range b.Answers.Open {
		credit(open, open.Want)
	}
	if roll := b.Answers.First((*answers.Open).Rolls); roll != nil {
		credit(roll, max(b.Surge(), 0)+roll.Vacated)
	}
}
