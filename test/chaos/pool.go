package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// pool is a pool of two groups of its own, and its load. It has one claim at a time, and starts the next only once
// both groups are empty, so the clouds' logs alone tell whose each machine is.
type pool struct {
	caller
	// clouds are those of its members, in order. The first sells out and interrupts.
	clouds [2]cloud
	// spilling tells whoever waits that the first member has just given all it has, and that this is too little.
	spilling chan<- struct{}

	warned map[string]time.Time
}

// newPools spills from EC2 to a cloud that names its machines, and to one that keeps a count.
func newPools(clouds []cloud) (pools []*pool) {
	for _, second := range []string{"hetzner", "aws"} {
		p := &pool{caller: caller{name: "to-" + second}, warned: map[string]time.Time{}}
		for i, name := range []string{"ec2", second} {
			p.clouds[i] = clouds[slices.IndexFunc(clouds, func(c cloud) bool { return c.name == name })]
			p.clouds[i].AddGroup(p.member(i))
		}
		pools = append(pools, p)
	}
	return pools
}

func (p *pool) member(i int) string { return p.clouds[i].name + "-" + p.name }

func membersIn(c cloud, pools []*pool) (groups []string) {
	for _, p := range pools {
		for i, its := range p.clouds {
			if its.name == c.name {
				groups = append(groups, p.member(i))
			}
		}
	}
	return groups
}

func (p *pool) inventory() []string {
	return slices.Concat(p.clouds[0].Inventory(p.member(0)), p.clouds[1].Inventory(p.member(1)))
}

// run sees claims through until stop is closed.
func (p *pool) run(ctx context.Context, stop <-chan struct{}) error {
	for {
		select {
		case <-stop:
			return nil
		case <-time.After(between(p.random, 0, meanGap)):
		}
		if err := p.claim(ctx); err != nil {
			return fmt.Errorf("pool %s: %w", p.name, err)
		}
	}
}

func (p *pool) claim(ctx context.Context) error {
	first, member := p.clouds[0], p.member(0)
	claim := events.Request{Action: events.Claim, Source: claimant, Name: fmt.Sprint("job-", len(p.sent)+1), Count: 2 + p.random.IntN(3), TTL: claimTTL}
	short := 1 + p.random.IntN(claim.Count-1)
	stock := pick(p.random, []int{0, short, short, short, claim.Count})
	first.SetStock(member, stock)
	watching, stopWatching := context.WithCancel(ctx)
	if stock == short {
		go p.announceSpill(watching, len(first.History(member).Made)+stock)
	}
	result, err := p.ask(ctx, claim)
	stopWatching()
	if err != nil {
		return err
	}
	if spot := first.Inventory(member); result.Outcome == events.Completed && len(spot) > 0 && p.random.IntN(2) == 0 {
		// With stock, either member may make the loss good, but only one of them.
		first.SetStock(member, p.random.IntN(2))
		lost := pick(p.random, spot)
		p.warned[lost] = time.Now()
		first.interrupt(lost)
		err := await(ctx, "a successor to "+lost, func() bool {
			now := p.inventory()
			return len(now) >= claim.Count && !slices.Contains(now, lost)
		})
		if err != nil {
			return err
		}
	}
	// A member that goes on trying after the pool has passed it over now succeeds, and is found out.
	first.SetStock(member, simkit.Unlimited)
	pause(ctx, between(p.random, 0, 2*time.Second))
	if _, err := p.ask(ctx, events.Request{Action: events.Release, Source: claimant, Name: claim.Name}); err != nil {
		return err
	}
	return await(ctx, "the machines of "+claim.Name+" to go", func() bool { return len(p.inventory()) == 0 })
}

func (p *pool) announceSpill(ctx context.Context, made int) {
	for ; ctx.Err() == nil; pause(ctx, 5*time.Millisecond) {
		if len(p.clouds[0].History(p.member(0)).Made) >= made {
			select {
			case p.spilling <- struct{}{}:
			default:
			}
			return
		}
	}
}

// evidence lacks the results.
func (p *pool) evidence() poolEvidence {
	e := poolEvidence{evidence: evidence{Group: p.name, Sent: p.sent, Inventory: p.inventory()}, MemberOf: map[string]string{}, Warned: p.warned}
	e.History.MadeAt, e.History.DeletedAt = map[string]time.Time{}, map[string]time.Time{}
	for i, c := range p.clouds {
		log := c.History(p.member(i))
		e.History.Made, e.History.Deleted = append(e.History.Made, log.Made...), append(e.History.Deleted, log.Deleted...)
		maps.Copy(e.History.MadeAt, log.MadeAt)
		maps.Copy(e.History.DeletedAt, log.DeletedAt)
		for _, id := range log.Made {
			e.MemberOf[id] = p.member(i)
		}
	}
	return e
}
