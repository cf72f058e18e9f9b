package main

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/scaler/scaler/pkg/providers"
)

const instantAccount = "{provider: instant}"

// instant is a provider whose nodes are ready at once and whose calls cost nothing but a set delay.
// The fake cloud of the tests models too much to be that cheap.
type instant struct {
	delay time.Duration
	// hung is a group whose calls never return.
	hung string

	mu    sync.Mutex
	nodes map[string][]providers.Node
	// tokens are those of all the nodes that it has made to check in.
	tokens []string
	// busy is the time that it has taken to copy its lists.
	busy  time.Duration
	lists int64
}

func (p *instant) driver() providers.Driver {
	p.nodes = map[string][]providers.Node{}
	return providers.Driver{
		Name: "instant", Open: func(providers.Account) (providers.Provider, error) { return p, nil },
		Can: &providers.Capabilities{TakesKey: true, NamesMachines: true, OwnUserData: true},
	}
}

func (p *instant) wait(ctx context.Context, group providers.Group) error {
	if group.Name == p.hung {
		<-ctx.Done()
	}
	time.Sleep(p.delay)
	return ctx.Err()
}

func (p *instant) Observe(ctx context.Context, group providers.Group, _ []providers.Followed) (providers.Observation, error) {
	err := p.wait(ctx, group)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lists++
	return providers.Observation{Nodes: slices.Clip(p.nodes[group.Name])}, err
}

func (p *instant) Grow(ctx context.Context, group providers.Group, step providers.GrowStep) (providers.GrowReceipt, error) {
	if err := p.wait(ctx, group); err != nil {
		return providers.GrowReceipt{}, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	nodes := p.nodes[group.Name]
	first := slices.IndexFunc(nodes, func(n providers.Node) bool { return step.Resend && n.Step == step.Key })
	if first < 0 {
		first = len(nodes)
		for slot := range step.Count {
			id := step.Key + "-" + strconv.Itoa(slot)
			nodes = append(nodes, providers.Node{ID: id, Name: id, State: providers.Ready, Step: step.Key, Slot: slot, CreatedAt: time.Now()})
		}
		if step.CheckIn != nil {
			p.tokens = append(p.tokens, step.CheckIn.Tokens...)
		}
		p.nodes[group.Name] = nodes
	}
	return providers.GrowReceipt{Nodes: nodes[first : first+step.Count]}, nil
}

func (p *instant) Remove(ctx context.Context, group providers.Group, step providers.RemoveStep) (providers.RemoveReceipt, error) {
	if err := p.wait(ctx, group); err != nil {
		return providers.RemoveReceipt{}, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	defer func(began time.Time) { p.busy += time.Since(began) }(time.Now())
	p.nodes[group.Name] = slices.DeleteFunc(slices.Clone(p.nodes[group.Name]), func(n providers.Node) bool { return slices.Contains(step.IDs, n.ID) })
	return providers.RemoveReceipt{}, nil
}

func (p *instant) total() (total int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, nodes := range p.nodes {
		total += len(nodes)
	}
	return total
}
