package fakecloud

import (
	"context"
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/providers"
)

// Driver returns the provider named fake. All of its accounts see the same groups.
func (c *Cloud) Driver() providers.Driver {
	names := c.mode != Counting
	return providers.Driver{
		Name:          "fake",
		Can:           &providers.Capabilities{NamesMachines: names, OwnUserData: names, KeepsCount: !names, TakesKey: c.mode != Keyless},
		AccountFields: []providers.Field{},
		SpecFields: []providers.Field{
			{Name: "instanceType", Type: providers.String, Help: "The size of machine.", Machine: true, InstanceType: true},
			{Name: "image", Type: providers.String, Help: "What a machine boots.", Machine: true},
		},
		Open: func(account providers.Account) (providers.Provider, error) {
			if c.mode == Counting {
				return countingProvider{provider{c, account}}, nil
			}
			return provider{c, account}, nil
		},
	}
}

type provider struct {
	cloud   *Cloud
	account providers.Account
}

type countingProvider struct{ provider }

func (p provider) Observe(ctx context.Context, group providers.Group, following []providers.Followed) (providers.Observation, error) {
	return serve(ctx, p, Call{Op: Observe, Group: group.Name}, func(pool *pool) (providers.Observation, error) {
		return p.cloud.list(pool, following), nil
	})
}

func (c *Cloud) list(p *pool, following []providers.Followed) providers.Observation {
	at := time.Now().Add(-c.lag)
	c.prune(p, at)
	seen := providers.Observation{Nodes: make([]providers.Node, 0, len(p.machines))}
	unlisted := 0
	for _, m := range p.machines {
		if m.exists(at) {
			seen.Nodes = append(seen.Nodes, m.node(at))
		} else if m.live() {
			unlisted++
		}
	}
	if p.bounds != nil {
		seen.Bounds = new(*p.bounds)
	}
	if c.mode == Counting {
		short := p.count - p.live + unlisted
		seen.Undelivered, seen.Ahead = max(short, 0), max(-short, 0)
	}
	for _, followed := range following {
		if ending, known := p.activities[followed.Ref]; known {
			seen.Ended = append(seen.Ended, ending)
		}
	}
	return seen
}

func (p provider) Grow(ctx context.Context, group providers.Group, step providers.GrowStep) (providers.GrowReceipt, error) {
	var spec Spec
	if err := group.Spec.Decode(&spec); err != nil {
		return providers.GrowReceipt{}, err
	}
	call := Call{Op: Grow, Group: group.Name, Key: step.Key, Count: step.Count, Total: step.Total, Spec: spec}
	return serve(ctx, p, call, func(pool *pool) (providers.GrowReceipt, error) {
		if p.cloud.mode == Counting {
			return p.cloud.raiseCount(pool, spec, step)
		}
		return p.cloud.makeNamed(pool, spec, step)
	})
}

func (c *Cloud) makeNamed(p *pool, spec Spec, step providers.GrowStep) (receipt providers.GrowReceipt, err error) {
	now, filled := time.Now(), map[int]bool{}
	for _, m := range p.machines {
		if m.step == step.Key && m.exists(now) && (c.mode == Named || m.exists(now.Add(-c.lag))) {
			receipt.Nodes, filled[m.slot] = append(receipt.Nodes, m.node(now)), true
		}
	}
	for slot := 0; len(receipt.Nodes) < step.Count; slot++ {
		if filled[slot] {
			continue
		}
		if p.bounds != nil && p.live >= p.bounds.Max {
			return receipt, overMax(p)
		}
		if !c.takeStock(spec) {
			return receipt, soldOut(spec)
		}
		m := c.create(p, spec, step.Key)
		m.slot, m.token = slot, step.CheckIn.Token(slot)
		receipt.Nodes = append(receipt.Nodes, m.node(m.born))
	}
	return receipt, nil
}

// raiseCount leaves the count up after a shortfall, so the rest comes when there is stock unless it is withdrawn.
func (c *Cloud) raiseCount(p *pool, spec Spec, step providers.GrowStep) (providers.GrowReceipt, error) {
	if _, repeat := p.activities[step.Key]; repeat {
		return providers.GrowReceipt{Ref: step.Key}, nil
	}
	if p.bounds != nil && step.Total > p.bounds.Max {
		return providers.GrowReceipt{}, overMax(p)
	}
	p.count, p.spec = max(p.count, step.Total), spec
	ending := providers.Ending{Key: step.Key, Made: c.launch(p)}
	if p.live < p.count {
		ending.Err = soldOut(spec)
	}
	p.activities[step.Key] = ending
	return providers.GrowReceipt{Ref: step.Key}, nil
}

func soldOut(spec Spec) error {
	return providers.Errorf(providers.OutOfStock, "instance type %q is sold out", spec.InstanceType)
}

func overMax(p *pool) error {
	return providers.Errorf(providers.Permanent, "the cloud allows the group at most %d machines", p.bounds.Max)
}

func (p provider) Remove(ctx context.Context, group providers.Group, step providers.RemoveStep) (providers.RemoveReceipt, error) {
	call := Call{Op: Remove, Group: group.Name, Key: step.Key, IDs: slices.Clone(step.IDs)}
	return serve(ctx, p, call, func(pool *pool) (providers.RemoveReceipt, error) {
		refused, absent := map[string]error{}, []string(nil)
		for _, id := range step.IDs {
			switch m := p.cloud.byID[id]; {
			case m == nil || m.pool != pool || !m.live():
				absent = append(absent, id)
			case m.refusal != nil:
				refused[id] = m.refusal
			case m.protected:
				refused[id] = providers.Errorf(providers.Permanent, "machine %s is protected", id)
			case pool.bounds != nil && pool.live <= pool.bounds.Min:
				refused[id] = providers.Errorf(providers.Permanent, "the cloud keeps the group at %d machines or more", pool.bounds.Min)
			default:
				p.cloud.destroy(m, p.cloud.deleteTime)
			}
		}
		return providers.RemoveReceipt{Refused: refused, Absent: absent}, nil
	})
}

func (p provider) Template(ctx context.Context, group providers.Group) (providers.Template, error) {
	var spec Spec
	if err := group.Spec.Decode(&spec); err != nil {
		return providers.Template{}, err
	}
	return serve(ctx, p, Call{Op: Template, Group: group.Name, Spec: spec}, func(*pool) (providers.Template, error) {
		template := p.cloud.templates[spec.InstanceType]
		template.InstanceType = spec.InstanceType
		return template, nil
	})
}

func (p countingProvider) Withdraw(ctx context.Context, group providers.Group, step providers.WithdrawStep) error {
	call := Call{Op: Withdraw, Group: group.Name, Key: step.Key, Total: step.Total}
	_, err := serve(ctx, p.provider, call, func(pool *pool) (struct{}, error) {
		pool.count = min(pool.count, max(step.Total, pool.live))
		return struct{}{}, nil
	})
	return err
}
