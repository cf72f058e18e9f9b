package books

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/shares"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// Ready counts the nodes that are ready and not on their way out. A pool's are in its members.
func (b *Books) Ready() int { return b.Fleet.Serving() + b.Shares.Ready() }

// ForPool reports whether a request sizes this group's share of a pool's claim. Such a request has other groups to go to,
// so it gives up rather than wait or try again.
func (b *Books) ForPool(open *answers.Open) bool {
	claim := b.Demand.Claim(open.Holder)
	return claim != nil && claim.Share.Pool != ""
}

// SettlePooled leaves a pool's claim with so many nodes, or with what its open requests still wait for. One that is left
// with nothing ends.
func (b *Books) SettlePooled(holder demand.Holder, keep func(*shares.Share) int) {
	claim := b.Demand.Claim(holder)
	if claim == nil {
		return
	}
	count := b.Shares.Of(holder).Sum(keep)
	for _, open := range b.Answers.Open {
		if open.Holder == holder && !open.Doomed() {
			count = max(count, open.Count)
		}
	}
	if b.Demand.Resize(claim, min(count, claim.Count), 0); count == 0 {
		b.Demand.Drop(claim)
	}
	b.Again()
}

// finishPooled is Finish for a pool's claim, whose nodes are as its members' records last showed them.
func (b *Books) finishPooled(open *answers.Open) *events.Result {
	claim, held, added := b.Demand.Claim(open.Holder), []events.Node{}, []events.Node{}
	if spread := b.Shares.Of(open.Holder); claim != nil {
		for _, share := range spread.Shares {
			seen := b.Shares.Members[share.Group].Claims[spread.Name]
			for i, node := range seen.Nodes {
				if held = append(held, node); len(added) < open.Asked && !seen.Since[i].Before(open.Stored.Truncate(time.Millisecond)) {
					added, open.Added = append(added, node), append(open.Added, node.ID)
				}
			}
		}
	}
	result := b.Answers.End(open, added[:min(len(added), events.MaxListedNodes)], len(added), b.Demand.Target(), b.Now)
	if result.Nodes, result.NodeCount = held[:min(len(held), events.MaxListedNodes)], len(held); claim != nil {
		if result.ExpiresAt = claim.ExpiresAt; claim.Clamp && len(held) < claim.Count && !open.Doomed() {
			result.Message += fmt.Sprintf("; the claim has %d of %s, and grows as more can be had", len(held), turn.Nodes(claim.Count))
		}
	}
	return result
}

// pooledWait says what a request of a pool waits for.
func (b *Books) pooledWait(open *answers.Open) string {
	spread := b.Shares.Of(open.Holder)
	if open.Action != events.Claim || spread == nil {
		return "the members to let go"
	}
	var coming []string
	for _, share := range spread.Shares {
		if n := share.Asked() - share.Held; n > 0 {
			coming = append(coming, turn.Nodes(n)+" from "+share.Group)
		}
	}
	switch lacking := open.Count - spread.Sum((*shares.Share).Asked); {
	case lacking > 0 && slices.ContainsFunc(slices.Collect(maps.Values(spread.Round.Refusals)), func(c turn.Cause) bool { return c.Reason != events.OutOfBounds }):
		coming = append(coming, "a member that can deliver "+turn.Nodes(lacking))
	case lacking > 0:
		coming = append(coming, "room for "+turn.Nodes(lacking)+" in a member")
	case len(coming) == 0:
		return "the members to answer"
	}
	return strings.Join(coming, ", ")
}

// Members lists a pool's groups, and after them those that have left it and still have a share.
func (b *Books) Members() []string {
	members := slices.Clone(b.Settings.Members)
	for _, spread := range b.Shares.All {
		for _, share := range spread.Shares {
			if !slices.Contains(members, share.Group) {
				members = append(members, share.Group)
			}
		}
	}
	return members
}
