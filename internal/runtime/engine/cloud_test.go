package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/scaler/scaler/pkg/providers"
)

// cloud is a provider in memory that notes every change asked of it.
type cloud struct {
	mu    sync.Mutex
	nodes map[string][]providers.Node
	grows []growCall
	lists int
	// booting keeps new nodes pending.
	booting bool
	// beforeGrow may stall or fail a grow, which then makes nothing.
	beforeGrow func(ctx context.Context, group string, step providers.GrowStep) error
}

type growCall struct {
	providers.GrowStep
	at time.Time
}

func (c *cloud) drivers() []providers.Driver {
	driver := providers.Driver{
		Name: "memory", Open: func(providers.Account) (providers.Provider, error) { return c, nil },
		AccountFields: []providers.Field{{Name: "region", Type: providers.String, Locates: true}},
	}
	keyless := driver
	keyless.Name, keyless.Keyless = "keyless", true
	return []providers.Driver{driver, keyless}
}

func (c *cloud) with(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

func (c *cloud) size(group string) (n int) {
	c.with(func() { n = len(c.nodes[group]) })
	return n
}

func (c *cloud) growCalls() (calls []growCall) {
	c.with(func() { calls = slices.Clone(c.grows) })
	return calls
}

func (c *cloud) listCount() (n int) {
	c.with(func() { n = c.lists })
	return n
}

// stallGrows has grows hang until their context ends or the function that it returns is called.
func (c *cloud) stallGrows() (resume func()) {
	resumed := make(chan struct{})
	c.with(func() {
		c.beforeGrow = func(ctx context.Context, _ string, _ providers.GrowStep) error {
			select {
			case <-ctx.Done():
			case <-resumed:
			}
			return ctx.Err()
		}
	})
	return func() { close(resumed) }
}

func (c *cloud) Observe(_ context.Context, group providers.Group, _ []providers.Followed) (providers.Observation, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lists++
	nodes := slices.Clone(c.nodes[group.Name])
	for i := range nodes {
		if nodes[i].State = providers.Ready; c.booting {
			nodes[i].State = providers.Pending
		}
	}
	return providers.Observation{Nodes: nodes}, nil
}

func (c *cloud) Grow(ctx context.Context, group providers.Group, step providers.GrowStep) (receipt providers.GrowReceipt, err error) {
	c.mu.Lock()
	c.grows = append(c.grows, growCall{step, time.Now()})
	before := c.beforeGrow
	c.mu.Unlock()
	if before != nil {
		if err := before(ctx, group.Name, step); err != nil {
			return receipt, err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for slot := range step.Count {
		node := providers.Node{ID: fmt.Sprint(step.Key, "-", slot), Step: step.Key, State: providers.Pending}
		if !slices.ContainsFunc(c.nodes[group.Name], func(n providers.Node) bool { return n.ID == node.ID }) {
			c.nodes[group.Name] = append(c.nodes[group.Name], node)
		}
		receipt.Nodes = append(receipt.Nodes, node)
	}
	return receipt, nil
}

func (c *cloud) Remove(_ context.Context, group providers.Group, step providers.RemoveStep) (providers.RemoveReceipt, error) {
	c.with(func() {
		c.nodes[group.Name] = slices.DeleteFunc(c.nodes[group.Name], func(n providers.Node) bool { return slices.Contains(step.IDs, n.ID) })
	})
	return providers.RemoveReceipt{}, nil
}
