package group

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// undoWindow is how long a move may prove a mistake. Later, somebody may have found another use for what it left.
const undoWindow = 24 * time.Hour

// configure applies the worker's settings, and says why it holds the group instead, if it does.
func configure(b *books.Books) (hold string) {
	next := b.Setup.Settings
	if hold = holdFor(b, next); hold == "" && b.Held {
		b.LastError, b.Resumed = nil, b.Now
		b.Lists.Want(b.Now)
	}
	if b.Held = hold != ""; b.Held {
		b.Setup.Served, b.Setup.Agreed = false, false
	}
	if b.Held || next == nil {
		return hold
	}

	if b.Settings != nil && b.Settings.Home != next.Home {
		move(b)
	}
	if b.Settings != nil && b.Settings.Account != next.Account {
		b.Bookings.Clear()
	}
	if b.Settings != nil {
		followLife(b, b.Settings, next)
	}
	if b.Settings = next; b.Setup.Served {
		b.Cloud.Counted = b.Setup.Counted
	}
	if b.Seen {
		b.Demand.Base = max(b.Demand.Base, next.Min)
		if b.Setup.Agreed && next.Specs[0].Machine != b.Fleet.Epoch().Machine {
			b.Fleet.OpenEpoch(b.Fleet.Epoch().Revision, "the spec changed")
		}
	}
	return ""
}

// followLife takes in a change to the settings of a machine's life.
func followLife(b *books.Books, was, next *settings.Settings) {
	if was.Specs[0].ID != next.Specs[0].ID || was.CheckIn != next.CheckIn || was.BootTimeout != next.BootTimeout || was.MaxAge != next.MaxAge {
		// Whatever made boots fail may have been mended.
		b.Steps.Boots = turn.Tries{}
	}
	if was.CheckIn.Timeout > next.CheckIn.Timeout {
		b.Hushed = turn.Latest(b.Hushed, b.Now.Add(was.CheckIn.Interval()))
	}
}

// holdFor keeps a group as it is while settings that would take it from its home, the account and the place in it
// where its machines are, find it with claims: in a new home each would be filled again.
func holdFor(b *books.Books, next *settings.Settings) string {
	const advice = " while claims hold its nodes. Put the settings back, let the claims end, or send forget"
	switch was := b.Settings; {
	case was == nil || next == nil || len(b.Demand.Claims()) == 0:
	case was.Account != next.Account:
		return fmt.Sprintf("the group is held: its account has changed from %s to %s"+advice, was.Account, next.Account)
	case was.Home != next.Home:
		return fmt.Sprintf("the group is held: its place in account %s has changed"+advice, was.Account)
	}
	return ""
}

// showHold makes a hold the group's last error, whatever else this decision has heard.
func showHold(b *books.Books, hold string) {
	if b.Held && (b.LastError == nil || b.LastError.Message != hold) {
		b.Note(turn.Cause{Reason: events.Blocked, Message: hold})
	}
	if b.Held && len(b.Demand.Claims()) == 0 {
		b.Again()
	}
}

// move starts afresh in another home, and says what stays in the old one.
func move(b *books.Books) {
	left := b.Leave(turn.Because(events.Superseded, "the group was moved to another account or cloud group"))
	unwanted := books.Left{Home: b.Settings.Home, Until: b.Now.Add(undoWindow)}
	for _, node := range left {
		if !node.HeldBy(demand.TheBase) && !node.Foreign() && !node.Protected() {
			unwanted.IDs = append(unwanted.IDs, node.ID)
		}
	}
	if len(unwanted.IDs) > 0 {
		b.Left = append(b.Left, unwanted)
	}
	for nodes := range slices.Chunk(left, events.MaxListedNodes) {
		ids := make([]string, len(nodes))
		for i, node := range nodes {
			ids[i] = node.ID
		}
		b.Emit(events.Event{Kind: events.Drift, Nodes: fleet.Shown(nodes), Message: fmt.Sprintf(
			"the group has moved, and leaves %s in account %s that scaler will not delete: %s", turn.Nodes(len(left)), b.Settings.Account, strings.Join(ids, ", "),
		)})
	}
}
