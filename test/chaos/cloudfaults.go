package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/scaler/scaler/test/rigs/sim/ec2"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

func (c cloud) faults() []fault {
	faults := []fault{
		{"cloud: write fails", c.inject(simkit.Write, simkit.Fail)},
		{"cloud: write fails after its effect", c.inject(simkit.Write, simkit.FailAfter)},
		{"cloud: write's reply lost", c.inject(simkit.Write, simkit.LoseReply)},
		{"cloud: write's reply garbled", c.inject(simkit.Write, simkit.Garbage)},
		{"cloud: write's reply late", c.inject(simkit.Write, simkit.HoldAfter)},
		{"cloud: write hangs", c.inject(simkit.Write, simkit.Hang)},
		{"cloud: list fails", c.inject(simkit.List, simkit.Fail)},
		{"cloud: throttled", c.inject(simkit.Any, simkit.Throttle)},
		{"cloud: sold out", c.sellOut},
	}
	// On a cloud that keeps a count, a late call may delete any machine or raise the base: see docs/providers.md.
	if _, namesMachines := c.Cloud.(simkit.Carrier); namesMachines {
		faults = append(faults, fault{"cloud: create lands late", c.createLate}, fault{"cloud: delete lands late", c.deleteLate})
	}
	return faults
}

// interruptions strike the cloud's single-use group, if that is on Spot.
func (c cloud) interruptions(tenants []*tenant) (faults []fault) {
	for _, t := range tenants {
		if _, spot := c.Cloud.(*ec2.Cloud); spot && t.cloud == c.Cloud {
			faults = append(faults, fault{"cloud: Spot interruption", func(ctx context.Context, _ *rand.Rand) (string, error) {
				return c.name, await(ctx, "a machine in "+t.group, func() bool { return t.interrupt(c.interrupt) })
			}})
		}
	}
	// Once in each turn of the cloud's faults would be too rare to meet a claim in each of its states.
	return slices.Repeat(faults, 4)
}

// interrupt gives EC2's two minutes' notice. It is only for that cloud.
func (c cloud) interrupt(id string) { c.Cloud.(*ec2.Cloud).Interrupt(id, 2*time.Minute) }

func (c cloud) inject(on simkit.Kind, mishap simkit.Mishap) func(context.Context, *rand.Rand) (string, error) {
	return func(ctx context.Context, random *rand.Rand) (string, error) {
		injection := c.Inject(simkit.Fault{On: on, Do: mishap, Count: 1 + random.IntN(2), RetryAfter: time.Second})
		return c.hold(ctx, injection, between(random, 0, time.Second))
	}
}

// createLate may make a surplus machine, which a pool's count or a limit has no room for. So it strikes other groups.
func (c cloud) createLate(ctx context.Context, random *rand.Rand) (string, error) {
	injection := c.Inject(simkit.Fault{On: simkit.Create, Mentions: pick(random, c.groups()), Do: simkit.Late})
	return c.hold(ctx, injection, between(random, 0, 4*settleTime))
}

// deleteLate stays within settleTime, after which a machine that is still listed may be put to use again.
func (c cloud) deleteLate(ctx context.Context, random *rand.Rand) (string, error) {
	return c.hold(ctx, c.Inject(simkit.Fault{On: simkit.Delete, Do: simkit.Late}), between(random, 0, settleTime/2))
}

// hold ends a fault some time after it has first struck.
func (c cloud) hold(ctx context.Context, injection *simkit.Injection, length time.Duration) (string, error) {
	defer injection.Release()
	select {
	case <-injection.Reached():
		pause(ctx, length)
	case <-ctx.Done():
	case <-time.After(patience):
		return c.name, fmt.Errorf("wait for a call to %s: %w", c.name, errNotYet)
	}
	return c.name, nil
}

func (c cloud) sellOut(ctx context.Context, random *rand.Rand) (string, error) {
	creates := simkit.Count(c.Calls(), simkit.Create)
	for _, group := range c.loadedGroups() {
		c.SetStock(group, 0)
		defer c.SetStock(group, simkit.Unlimited)
	}
	err := await(ctx, "a create in "+c.name, func() bool { return simkit.Count(c.Calls(), simkit.Create) > creates })
	pause(ctx, between(random, time.Second, 3*time.Second))
	return c.name, err
}
