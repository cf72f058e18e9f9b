package simulation

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/hear"
	"github.com/scaler/scaler/internal/core/steps"
	"github.com/scaler/scaler/pkg/providers"
)

// Kind is how a cloud takes a create.
type Kind string

// The kinds of cloud.
const (
	// Naming makes each of a key's machines once, however often and however late it is asked.
	Naming Kind = "naming"
	// Keyless makes whatever it is asked for. On a resend its provider first looks in a list, which may lag.
	Keyless Kind = "keyless"
	// Counting keeps a count and fills it later, with machines that name no step.
	Counting Kind = "counting"
	// Token counts too, but carries out each key once, as an activity that can be followed and that names its machines.
	Token Kind = "token"
)

// ListCall stands for Observe among the kinds of call.
const ListCall steps.Kind = "list"

// Fault is how one call goes wrong.
type Fault struct {
	// Kind is that of the error, if there is one. Only Unknown can hide a call that took effect.
	Kind       providers.Kind
	TookEffect bool
	// Delay holds the call up on its way to the cloud. With an error, its sender has that at once.
	Delay time.Duration
	// Panics has the provider panic, quoting its spec, before it sends anything.
	Panics bool
}

// Cloud is a model provider for one group.
type Cloud struct {
	// Lag is how far lists trail the truth.
	Lag, BootTime, DeleteTime time.Duration
	// Stock is how many machines can exist at once, StockOf how many of single specs, and Duds how many of the
	// next ones fail to boot.
	Stock, Duds int
	StockOf     map[string]int
	// Undated has new machines show no time of creation, as in Auto Scaling.
	Undated bool
	// BadImage has the agents of new machines hang from the start.
	BadImage bool
	Faults   map[steps.Kind][]Fault
	// Bounds are a Token cloud's own.
	Bounds *providers.Bounds

	Machines []*Machine
	Calls    map[steps.Kind]int
	// Desired is a counting cloud's count.
	Desired int

	g    *Group
	kind Kind
	// givesUp is set if a Token cloud lowers its count by what an activity fails to deliver.
	givesUp    bool
	activities []*activity
	// retired is a spec that is refused for good.
	retired string
	// pastCounts is kept by a cloud whose count lags in its lists as its machines do.
	pastCounts []pastCount
	// surplus is how many machines late calls have made or asked for.
	surplus int
}

func newCloud(g *Group, kind Kind) *Cloud {
	return &Cloud{
		g: g, kind: kind, BootTime: 10 * time.Second, DeleteTime: 5 * time.Second, Stock: math.MaxInt,
		Faults: map[steps.Kind][]Fault{}, Calls: map[steps.Kind]int{}, StockOf: map[string]int{},
	}
}

func (c *Cloud) counts() bool { return c.kind == Counting || c.kind == Token }

// Fail makes the next calls of a kind go wrong.
func (c *Cloud) Fail(kind steps.Kind, times int, f Fault) {
	c.Faults[kind] = append(c.Faults[kind], slices.Repeat([]Fault{f}, times)...)
}

func (c *Cloud) nextFault(kind steps.Kind) (f Fault, err error) {
	c.Calls[kind]++
	if faults := c.Faults[kind]; len(faults) > 0 {
		f, c.Faults[kind] = faults[0], faults[1:]
	}
	if f.Kind != "" {
		err = providers.Errorf(f.Kind, "%s: %s", kind, f.Kind)
	}
	return f, err
}

// Where lists the machines, past and present, that match.
func (c *Cloud) Where(match func(*Machine) bool) []*Machine {
	return slices.DeleteFunc(slices.Clone(c.Machines), func(m *Machine) bool { return !match(m) })
}

// Live lists the machines that are not on their way out.
func (c *Cloud) Live() []*Machine { return c.Where((*Machine).Live) }

func (c *Cloud) size() int { return each.Count(c.Machines, (*Machine).Live) }

// LiveOf counts the live machines of a spec.
func (c *Cloud) LiveOf(spec string) int {
	return each.Count(c.Machines, func(m *Machine) bool { return m.Live() && m.spec == spec })
}

// Machine returns the machine with an id, or nil.
func (c *Cloud) Machine(id string) *Machine {
	if n, err := strconv.Atoi(id[1:]); err == nil && n <= len(c.Machines) {
		return c.Machines[n-1]
	}
	return nil
}

func (c *Cloud) create(step string) *Machine {
	now, id := c.g.w.Now, "n"+strconv.Itoa(len(c.Machines)+1)
	m := &Machine{ID: id, name: "host-" + id, step: step, made: now, Boots: now.Add(c.BootTime), Dud: c.Duds > 0, undated: c.Undated}
	c.Duds = max(c.Duds-1, 0)
	c.Machines = append(c.Machines, m)
	c.g.note("cloud makes %s", id)
	return m
}

func (c *Cloud) delete(m *Machine) {
	if m.Live() {
		m.deleted, m.gone = c.g.w.Now, c.g.w.Now.Add(c.DeleteTime)
		c.Desired = max(c.Desired-1, 0)
		c.g.note("cloud deletes %s", m.ID)
	}
}

// AddOutside makes a ready machine behind scaler's back.
func (c *Cloud) AddOutside() *Machine {
	c.g.note("somebody else adds a machine")
	m := c.create("")
	m.foreign, m.given, m.Dud, m.Boots = true, true, false, m.made
	c.Desired++
	return m
}

// Populate makes the machines that the group has before scaler first sees it.
func (c *Cloud) Populate(machines int) {
	for range machines {
		c.AddOutside().foreign = false
		c.g.w.Now = c.g.w.Now.Add(time.Second)
	}
}

// DeleteOutside deletes a machine behind scaler's back.
func (c *Cloud) DeleteOutside(m *Machine) {
	c.g.note("somebody else deletes %s", m.ID)
	m.lost = true
	c.delete(m)
}

func (c *Cloud) list(following []providers.Followed) providers.Observation {
	observation := providers.Observation{Bounds: c.Bounds, Nodes: make([]providers.Node, 0, c.size())}
	at := c.g.w.Now.Add(-c.Lag)
	for _, m := range c.Machines {
		if m.exists(at) {
			observation.Nodes = append(observation.Nodes, m.Shown(at))
		}
		if m.interrupted && past(m.deleted, at) {
			observation.Interrupted = append(observation.Interrupted, m.ID)
		}
	}
	if c.counts() {
		short := c.shortfall(at)
		observation.Undelivered, observation.Ahead, observation.Ended = max(short, 0), max(-short, 0), c.ended(following)
	}
	return observation
}

// carryOut is a step taking effect.
func (c *Cloud) carryOut(step call, late bool) hear.Receipt {
	answer := hear.Receipt{}
	made, desired := len(c.Machines), c.Desired
	switch {
	case step.Kind == steps.Remove:
		answer.Removed = c.remove(step.IDs, late)
	case step.Kind == steps.Withdraw:
		c.Desired = min(c.Desired, max(step.Total, c.size()))
	case c.counts():
		answer.Grown.Ref = c.raise(step, late)
	default:
		answer.Err = c.grow(step)
		answer.Grown.Nodes = c.madeBy(step, made)
	}
	if late {
		c.surplus += len(c.Machines) - made + max(c.Desired-desired, 0)
	}
	return answer
}

// knows reports whether a provider can tell that a step has made a machine.
func (c *Cloud) knows(step call, m *Machine) bool {
	return m.step == step.Key && (c.kind == Naming || (c.kind == Keyless && step.Resend && m.exists(c.g.w.Now.Add(-c.Lag))))
}

// madeBy lists a step's machines for its receipt: those that are known, and the new ones from an index on.
func (c *Cloud) madeBy(step call, firstNew int) (nodes []providers.Node) {
	for i, m := range c.Machines {
		if now := c.g.w.Now; (i >= firstNew || c.knows(step, m)) && m.exists(now) {
			nodes = append(nodes, m.Shown(now))
		}
	}
	return nodes
}

func (c *Cloud) grow(step call) error {
	for slot := range step.Count {
		if slices.ContainsFunc(c.Machines, func(m *Machine) bool { return c.knows(step, m) && m.slot == slot }) {
			continue
		}
		if step.spec == c.retired {
			return providers.OfSpec(providers.Errorf(providers.Permanent, "the type is retired"))
		}
		stock, scarce := c.StockOf[step.spec]
		if c.size() >= c.Stock || (scarce && c.LiveOf(step.spec) >= stock) {
			return providers.Errorf(providers.OutOfStock, "sold out")
		}
		m := c.create(step.Key)
		if m.spec, m.slot = step.spec, slot; step.CheckIn != nil {
			m.token, m.hung, m.hurt = step.CheckIn.Tokens[slot], c.BadImage, c.BadImage
			c.g.runAgent(m, c.BootTime)
		}
	}
	return nil
}

func (c *Cloud) remove(ids []string, late bool) providers.RemoveReceipt {
	receipt := providers.RemoveReceipt{Refused: map[string]error{}}
	for _, id := range ids {
		switch m := c.Machine(id); {
		case !m.Live():
			receipt.Absent = append(receipt.Absent, id)
		case m.Guarded:
			receipt.Refused[id] = providers.Errorf(providers.Permanent, "protected")
		case c.Bounds != nil && c.Desired <= c.Bounds.Min:
			receipt.Refused[id] = providers.Errorf(providers.Permanent, "under the cloud's minimum")
		default:
			m.lost = late
			c.delete(m)
		}
	}
	c.fillSoon()
	return receipt
}
