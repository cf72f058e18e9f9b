package spill

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/scaler/scaler/internal/base/stepkey"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/shares"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

const (
	// maxAsks is how many requests one share has under way. Further changes wait, and go as one.
	maxAsks = 4
	// backstop is how long a share outlasts its claim. The pool ends it on time; only the pool knows of a renewal that
	// was stored in time and is read late.
	backstop = 24 * time.Hour
)

// Forward is the requests of one share, to be stored in their order. The earlier ones may have been sent before: an
// id counts once, and none can then arrive after the one that it precedes.
type Forward struct {
	Group, Source string
	Bodies        []json.RawMessage
}

// asker collects one decision's requests.
type asker struct {
	*books.Books
	// promised is the room of each member that requests under way will take.
	promised map[string]int
}

// Ask brings the members' shares into line with the claims, oldest claim first.
func Ask(b *books.Books) (forwards []Forward) {
	a := &asker{b, map[string]int{}}
	for _, spread := range b.Shares.All {
		for _, share := range spread.Shares {
			a.promised[share.Group] += max(share.Asked()-share.Count, 0)
		}
	}
	// An overdue timer means that a backlog is being read: what is wanted now may have lapsed long ago.
	informed := b.Shares.Members != nil && b.Lists.Retry.IsZero() && !turn.Reached(b.NextTimer(), b.Now)
	for spread := range current(b) {
		switch claim := b.Demand.Claim(spread.Holder); {
		case claim == nil:
			a.end(spread)
		case informed && !slices.ContainsFunc(spread.Shares, func(s *shares.Share) bool { return len(s.Asks) >= maxAsks }):
			a.resize(spread, claim)
		}
		for _, share := range spread.Shares {
			if len(share.Asks) > 0 && !share.Sent {
				forward := Forward{Group: share.Group, Source: spread.Name.Source}
				for _, ask := range share.Asks {
					forward.Bodies = append(forward.Bodies, ask.Body)
				}
				forwards, share.Sent, b.Shares.Asked = append(forwards, forward), true, b.Now
			}
		}
	}
	return forwards
}

// end has the members let go of a claim that has ended, and then forgets it.
func (a *asker) end(spread *shares.Spread) {
	ending, release := &spread.Ending, events.Request{Action: events.Release}
	if ending.For == 0 && turn.Reached(spread.Expires, a.Now) {
		release.Reason = string(events.CauseExpired)
	}
	if len(ending.Nodes) > 0 && !ending.Sent {
		ending.Sent = true
		for _, group := range a.Settings.Members {
			a.shareOf(spread, group)
		}
		for _, share := range spread.Shares {
			a.send(spread, share, 0, events.Request{Action: events.Release, Nodes: ending.Nodes})
		}
	}
	for _, share := range spread.Shares {
		if !share.Releasing() && a.Come(share.NextAsk) {
			a.send(spread, share, 0, release)
		}
	}
	if len(spread.Shares) > 0 {
		return
	}
	if open := a.Answers.Get(ending.For); open != nil {
		if !ending.Known && open.RemovedCount < len(ending.Nodes) {
			open.Condemn(turn.Because(events.UnknownNode, "the claim has ended, but the pool has only %d of the nodes %s",
				open.RemovedCount, turn.Clip(strings.Join(ending.Nodes, ", "))))
		}
		a.Finish(open)
	}
	a.Shares.Keep(spread, false)
}

// resize sends each member the size that its share should have, if that or the claim's terms have changed.
func (a *asker) resize(spread *shares.Spread, claim *demand.Claim) {
	sizes := map[string]int{}
	excess := spread.Sum((*shares.Share).Asked) - claim.Count
	for _, share := range slices.Backward(a.inOrder(spread)) {
		cut := min(max(excess, 0), share.Asked())
		sizes[share.Group], excess = share.Asked()-cut, excess-cut
	}
	// What a member may still have counts until it is known not to, so the claim never has more than its count.
	if lacking := claim.Count - spread.Sum((*shares.Share).Most); lacking > 0 && a.Setup.Served {
		a.fill(spread, lacking, sizes)
	} else if !spread.Changing() && (spread.Round.Refusals != nil || spread.Round.Thorough || spread.Round.Tries.Failures > 0) {
		spread.Round = shares.Round{}
		a.Shares.Keep(spread, true)
	}
	for _, share := range spread.Shares {
		switch size := sizes[share.Group]; {
		case share.Releasing() || (size > 0 && size == share.Asked() && !spread.Renewed) || !a.Come(share.NextAsk):
		case size == 0:
			a.send(spread, share, 0, events.Request{Action: events.Release})
		default:
			a.send(spread, share, size, events.Request{
				Action: events.Claim, Count: size + share.Done, Until: claim.ExpiresAt.Add(backstop), Deadline: a.deadline(spread),
				Reason: claim.Reason, Labels: claim.Labels, Atomic: spread.Atomic,
			})
		}
	}
	if spread.Renewed {
		spread.Renewed = false
		a.Shares.Keep(spread, true)
	}
}

// inOrder lists the shares by the pool's preference. Those of groups that have left the pool come last.
func (a *asker) inOrder(spread *shares.Spread) []*shares.Share {
	place := func(s *shares.Share) uint { return uint(slices.Index(a.Settings.Members, s.Group)) }
	return slices.SortedStableFunc(slices.Values(spread.Shares), func(x, y *shares.Share) int { return cmp.Compare(place(x), place(y)) })
}

func (a *asker) shareOf(spread *shares.Spread, group string) *shares.Share {
	if spread.Share(group) == nil {
		spread.Shares = append(spread.Shares, &shares.Share{Group: group})
		spread.Shares = a.inOrder(spread)
	}
	return spread.Share(group)
}

// deadline gives a member as long as any request waits, so that none gives up on a boot that the pool would wait for.
func (a *asker) deadline(spread *shares.Spread) time.Time {
	deadline := a.Now.Add(events.DefaultTimeout)
	for _, open := range a.Answers.Open {
		if open.Holder == spread.Holder {
			deadline = turn.Latest(deadline, open.Deadline.Add(time.Minute))
		}
	}
	return deadline
}

func (a *asker) send(spread *shares.Spread, share *shares.Share, count int, request events.Request) {
	a.Steps.Count++
	request.ID = "pool-" + stepkey.New(a.Steps.ID, a.Steps.Count, uint16(a.Random.Uint32()))
	if request.Name, request.Pool = spread.Name.Claim, a.Group; events.Token(spread.Source) == spread.Name.Source {
		request.Source = spread.Source
	}
	body, _ := request.MarshalJSON() // it never fails
	share.Asks, share.Sent = append(share.Asks, shares.Ask{ID: request.ID, Count: count, Named: len(request.Nodes) > 0, Body: body}), false
	a.Shares.Keep(spread, true)
}
