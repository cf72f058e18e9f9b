package fakecloud

import (
	"fmt"
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/providers"
)

// pool is one group's side of the cloud.
type pool struct {
	name string
	// machines are in order of age. They include those that are gone but that a lagging list may still show.
	machines []*machine
	live     int
	bounds   *providers.Bounds
	history  History

	// Only a counting cloud acts on the rest: the size that it aims for, what it launches, and each step's outcome.
	count      int
	spec       Spec
	activities map[string]providers.Ending
}

type machine struct {
	pool     *pool
	id, step string
	spec     Spec
	slot     int
	token    string
	// failed, deleted and gone are zero until they are set; ready and gone may lie ahead.
	born, ready, failed, deleted, gone time.Time
	protected                          bool
	err, refusal                       error
}

func reached(moment, at time.Time) bool { return !moment.IsZero() && !moment.After(at) }

func (m *machine) live() bool { return m.deleted.IsZero() }

func (m *machine) exists(at time.Time) bool { return reached(m.born, at) && !reached(m.gone, at) }

func (m *machine) node(at time.Time) providers.Node {
	node := providers.Node{
		ID: m.id, Name: m.pool.name + "-" + m.id, ProviderID: "fake://" + m.id, Zone: "zone-a",
		InstanceType: m.spec.InstanceType, CreatedAt: m.born.UTC(), Step: m.step, Slot: m.slot, Protected: m.protected,
	}
	switch {
	case reached(m.deleted, at):
		node.State = providers.Removing
	case reached(m.failed, at):
		node.State, node.Err = providers.Failed, m.err
	case reached(m.ready, at):
		node.State = providers.Ready
	default:
		node.State = providers.Pending
	}
	return node
}

func (c *Cloud) pool(name string) *pool {
	p := c.pools[name]
	if p == nil {
		p = &pool{name: name, activities: map[string]providers.Ending{}}
		c.pools[name] = p
	}
	return p
}

func (c *Cloud) create(p *pool, spec Spec, step string) *machine {
	c.serial++
	now := time.Now()
	m := &machine{pool: p, id: fmt.Sprintf("m%07d", c.serial), step: step, spec: spec, born: now, ready: now.Add(c.bootTime)}
	if c.dudImages[spec.Image] {
		m.ready = now.Add(Manual)
	}
	p.machines, c.byID[m.id] = append(p.machines, m), m
	p.live++
	p.history.Made++

	existing := p.live
	if len(p.machines) > max(p.live, p.history.Peak) {
		for _, other := range p.machines {
			if !other.live() && other.exists(now) {
				existing++
			}
		}
	}
	p.history.Peak = max(p.history.Peak, existing)
	return m
}

func (c *Cloud) destroy(m *machine, takes time.Duration) {
	m.deleted = time.Now()
	m.gone = m.deleted.Add(takes)
	m.pool.live--
	m.pool.count--
	m.pool.history.Deleted = append(m.pool.history.Deleted, m.id)
}

// takeStock uses up one machine's stock, if there is any.
func (c *Cloud) takeStock(spec Spec) bool {
	left, limited := c.stock[spec.InstanceType]
	if limited && left > 0 {
		c.stock[spec.InstanceType]--
	}
	return !limited || left > 0
}

// launch brings a counting group up to its count, as far as stock allows.
func (c *Cloud) launch(p *pool) (made int) {
	for ; c.mode == Counting && p.live < p.count && c.takeStock(p.spec); made++ {
		c.create(p, p.spec, "")
	}
	return made
}

// prune forgets the machines that no list will show again.
func (c *Cloud) prune(p *pool, listed time.Time) {
	p.machines = slices.DeleteFunc(p.machines, func(m *machine) bool {
		if reached(m.gone, listed) {
			delete(c.byID, m.id)
			return true
		}
		return false
	})
}
