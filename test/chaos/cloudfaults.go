package main

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/scaler/scaler/test/rigs/sim/ec2"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// faults leaves out a write that takes effect long after it was sent: see the late calls in docs/guarantees.md.
func (c cloud) faults() []fault {
	return []fault{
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
}

// interruptions strike the cloud's single-use group, if that is on Spot.
func (c cloud) interruptions(tenants []*tenant) (faults []fault) {
	for _, t := range tenants {
		if _, spot := c.Cloud.(*ec2.Cloud); spot && t.cloud == c.Cloud {
			faults = append(faults, fault{"cloud: Spot interruption", func(ctx context.Context, _ *rand.Rand) (string, error) {
				return t.group, await(ctx, "a machine in "+t.group, func() bool { return t.interrupt(c.interrupt) })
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
		defer injection.Release()
		err := await(ctx, "a call to "+c.name, func() bool { return injection.Hits() > 0 })
		pause(ctx, between(random, 0, time.Second))
		return c.name, err
	}
}

func (c cloud) sellOut(ctx context.Context, random *rand.Rand) (string, error) {
	creates := simkit.Count(c.Calls(), simkit.Create)
	for _, group := range c.allGroups() {
		c.SetStock(group, 0)
		defer c.SetStock(group, simkit.Unlimited)
	}
	err := await(ctx, "a create in "+c.name, func() bool { return simkit.Count(c.Calls(), simkit.Create) > creates })
	pause(ctx, between(random, time.Second, 3*time.Second))
	return c.name, err
}
