package providertest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/scaler/scaler/pkg/providers"
)

const (
	lag      = time.Second
	bootTime = 5 * time.Second
	pageSize = 10
	token    = "dummy-token"
)

type style string

const (
	named    style = "named"
	keyless  style = "keyless"
	counting style = "counting"
	// carrying is named, with user data for each machine.
	carrying style = "carrying"
)

type machine struct {
	id, step string
	born     time.Time
	slot     int
	userData string
}

type pool struct {
	machines []machine
	desired  int       // counting only
	launchAt time.Time // counting only: when the cloud next acts on desired
	stock    int
}

// cloud is a back end with slow boots and lagging lists, and a provider for it that may have one flaw.
type cloud struct {
	style style
	flaw  string

	mu                           sync.Mutex
	pools                        map[string]*pool
	made, requests               int
	loseReply, badToken, badPage bool
}

func newCloud(style style, flaw string) Harness {
	c := &cloud{style: style, flaw: flaw, pools: map[string]*pool{"a": {stock: 100}, "b": {stock: 100}}}
	set := func(flag *bool) func() { return func() { defer c.lock()(); *flag = true } }
	h := Harness{
		Driver: providers.Driver{Name: "fake", Keyless: style == keyless, Open: func(a providers.Account) (providers.Provider, error) {
			if style == counting {
				return countingClient{client{c, a}}, nil
			}
			return client{c, a}, nil
		}},
		Account: providers.Account{SettleTime: 2 * lag},
		Groups:  [2]providers.Group{{Name: "a"}, {Name: "b"}},
		Inventory: func(g providers.Group) (ids []string) {
			defer c.lock()()
			for _, m := range c.pools[g.Name].machines {
				ids = append(ids, m.id)
			}
			return ids
		},
		SetStock: func(g providers.Group, left int) providers.Group {
			defer c.lock()()
			c.pools[g.Name].stock = left
			return g
		},
		Requests:        func() int { defer c.lock()(); return c.requests },
		LoseReply:       set(&c.loseReply),
		BreakCredential: set(&c.badToken),
		BreakPage:       set(&c.badPage),
		PageSize:        pageSize,
		Secrets:         []string{token},
	}
	if style == carrying {
		c.style, h.Driver.Can = named, &providers.Capabilities{NamesMachines: true, TakesKey: true, OwnUserData: true}
		h.UserData = func(g providers.Group, id string) string {
			defer c.lock()()
			machines := c.pools[g.Name].machines
			return machines[slices.IndexFunc(machines, func(m machine) bool { return m.id == id })].userData
		}
	}
	return h
}

// lock also lets a counting cloud catch up with its counts.
func (c *cloud) lock() (unlock func()) {
	c.mu.Lock()
	for _, p := range c.pools {
		if c.style != counting || time.Now().Before(p.launchAt) {
			continue
		}
		for len(p.machines) < p.desired && p.stock > 0 {
			c.create(p, "")
		}
		p.machines = p.machines[max(0, len(p.machines)-p.desired):]
	}
	return c.mu.Unlock
}

func (c *cloud) create(p *pool, step string) {
	c.made++
	p.stock--
	p.machines = append(p.machines, machine{id: fmt.Sprintf("m-%03d", c.made), step: step, born: time.Now()})
}

type client struct {
	*cloud
	account providers.Account
}

func (c client) call(ctx context.Context, g providers.Group, changes bool, handle func(*pool) error) error {
	if c.flaw == "ignores its context" {
		ctx = context.WithoutCancel(ctx)
	}
	if err := c.account.Admit(ctx); err != nil && c.flaw != "ignores the gate" {
		return err
	}
	defer c.lock()()
	c.requests++
	switch {
	case c.flaw == "sends unadmitted requests":
		c.requests++
	case c.badToken && c.flaw == "quotes its token":
		return providers.Errorf(providers.Auth, "token %s is wrong", token)
	case c.badToken && c.flaw == "does not classify":
		return errors.New("401")
	case c.badToken:
		return providers.Errorf(providers.Auth, "wrong token")
	}
	err := handle(c.pools[g.Name])
	if changes && c.loseReply {
		c.loseReply = false
		if c.flaw == "takes silence for failure" {
			return providers.Errorf(providers.Transient, "connection reset")
		}
		return errors.New("connection reset")
	}
	return err
}

func (m machine) node() providers.Node {
	node := providers.Node{ID: m.id, Step: m.step, Slot: m.slot, State: providers.Pending}
	if time.Since(m.born) >= bootTime {
		node.State = providers.Ready
	}
	return node
}

func (m machine) listed() bool { return time.Since(m.born) >= lag }

func (c client) Observe(ctx context.Context, g providers.Group, following []providers.Followed) (seen providers.Observation, err error) {
	err = c.call(ctx, g, false, func(p *pool) error {
		machines := p.machines
		if c.flaw == "lists the whole account" {
			machines = slices.Concat(c.pools["a"].machines, c.pools["b"].machines)
		}
		for _, m := range machines {
			if m.listed() {
				seen.Nodes = append(seen.Nodes, m.node())
			}
		}
		seen.Undelivered = max(0, p.desired-len(seen.Nodes))
		for _, f := range following {
			if p.stock == 0 && len(p.machines) < p.desired {
				seen.Ended = append(seen.Ended, providers.Ending{Key: f.Step.Key, Err: providers.Errorf(providers.OutOfStock, "sold out")})
			}
		}
		switch {
		case len(seen.Nodes) <= pageSize:
		case c.flaw == "reads one page", c.badPage && c.flaw == "keeps a partial list":
			seen.Nodes = seen.Nodes[:pageSize]
		case c.badPage:
			return errors.New("page 2 failed")
		}
		return nil
	})
	return seen, err
}

func (c client) Grow(ctx context.Context, g providers.Group, step providers.GrowStep) (receipt providers.GrowReceipt, err error) {
	err = c.call(ctx, g, true, func(p *pool) error {
		if c.style == counting {
			if step.Total > p.desired || c.flaw == "sets the count blindly" {
				p.desired, p.launchAt, receipt.Ref = step.Total, time.Now().Add(lag), "activity-"+step.Key
			}
			return nil
		}
		for _, m := range p.machines {
			if m.step == step.Key && (c.style == named || m.listed()) && c.flaw != "forgets its steps" {
				receipt.Nodes = append(receipt.Nodes, m.node())
			}
		}
		for len(receipt.Nodes) < step.Count {
			if p.stock == 0 {
				if c.flaw == "hides a partial delivery" {
					receipt.Nodes = nil
				}
				return providers.Errorf(providers.OutOfStock, "sold out")
			}
			c.create(p, step.Key)
			m, slot := &p.machines[len(p.machines)-1], len(receipt.Nodes)
			m.slot, m.userData = slot, step.CheckIn.Token(slot)
			switch c.flaw {
			case "knows no slots":
				m.slot = 0
			case "counts slots from 1":
				m.slot++
			case "shares one token":
				m.userData = step.CheckIn.Token(0)
			case "gives out every token":
				m.userData = fmt.Sprint(step.CheckIn.Tokens)
			case "quotes a node's token":
				return providers.Errorf(providers.Permanent, "cannot use %s", m.userData)
			}
			receipt.Nodes = append(receipt.Nodes, m.node())
		}
		if c.flaw == "has other slots in receipts" {
			receipt.Nodes[0].Slot, receipt.Nodes[1].Slot = 1, 0
		}
		return nil
	})
	return receipt, err
}

func (c client) Remove(ctx context.Context, g providers.Group, step providers.RemoveStep) (providers.RemoveReceipt, error) {
	return providers.RemoveReceipt{}, c.call(ctx, g, true, func(p *pool) error {
		isNamed := func(m machine) bool { return slices.Contains(step.IDs, m.id) }
		before := len(p.machines)
		switch c.flaw {
		case "removes the oldest":
			p.machines = p.machines[min(before, len(step.IDs)):]
		case "removes from any group":
			for _, p := range c.pools {
				p.machines = slices.DeleteFunc(p.machines, isNamed)
			}
		default:
			p.machines = slices.DeleteFunc(p.machines, isNamed)
		}
		switch {
		case c.flaw == "decrements for every id":
			p.desired = max(0, p.desired-len(step.IDs))
		case c.style == counting && c.flaw != "leaves the count":
			p.desired -= before - len(p.machines)
		}
		return nil
	})
}

type countingClient struct{ client }

func (c countingClient) Withdraw(ctx context.Context, g providers.Group, step providers.WithdrawStep) error {
	return c.call(ctx, g, true, func(p *pool) error {
		floor := len(p.machines)
		switch c.flaw {
		case "withdraws nothing":
			return nil
		case "withdraws booting machines":
			floor = len(slices.DeleteFunc(slices.Clone(p.machines), func(m machine) bool { return !m.listed() }))
		}
		p.desired = min(p.desired, max(step.Total, floor))
		return nil
	})
}
