package shares

import (
	"time"

	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// Sight is what a pool has in place of a provider's list.
type Sight struct {
	// Results are by id. They are read first, so no member's record is behind them.
	Results map[string]events.Result
	Members map[string]Member
}

// Member is a group's record, as far as one pool cares.
type Member struct {
	// Fault is why it cannot be read.
	Fault string
	// Room is what its target leaves under its max. SoldOut is until when all its specs are marked so.
	Room    int
	SoldOut time.Time
	Claims  map[Name]Claim
}

// Claim is a share as its member has it.
type Claim struct {
	// Ask is the last request that sized it, and Refusal why that got less than it asked for.
	Ask         string
	Refusal     *turn.Cause
	Count, Done int
	// Nodes are those that are ready, and Since is when the claim was given each.
	Nodes []events.Node
	Since []time.Time
}
