package plan

import (
	"time"

	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// Look asks for a list of the group.
type Look struct {
	Began     time.Time
	Following []providers.Followed
	// A pool asks for some results, and then for its members' records.
	Results []events.Key
	Members []string
}

// List asks for a list now, or arranges to. Awaited is when the newest request was stored that the worker holds back for one.
func List(b *books.Books, awaited time.Time) *Look {
	if !b.Setup.Served {
		return nil
	}
	if open := b.Answers.Open; len(open) > 0 {
		awaited = turn.Latest(awaited, open[len(open)-1].Stored)
	}
	if undecided := b.Answers.Undecided; len(undecided) > 0 {
		awaited = turn.Latest(awaited, undecided[len(undecided)-1].Stored)
	}
	began, due := b.Lists.Begin(awaited, changing(b))
	if !due {
		return nil
	}
	look := &Look{Began: began}
	for _, step := range b.Steps.All {
		if step.Ref != "" {
			look.Following = append(look.Following, providers.Followed{Step: step.Growth(), Ref: step.Ref})
		}
	}
	return look
}

// changing reports whether the next list is likely to differ.
func changing(b *books.Books) bool {
	return len(b.Steps.All) > 0 || b.Steps.Owed.Count > 0 || b.Fleet.Any(func(n *fleet.Node) bool {
		return n.Foreign() || n.Going() || !n.Missing.IsZero() || (!n.Ready() && n.Phase == fleet.Booting) || (n.Unsettled() && len(b.Answers.Open) > 0)
	})
}
