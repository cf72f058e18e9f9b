// Package fakecloud is an in-memory cloud for tests and benchmarks. All workers that open its [Cloud.Driver] share
// one state, which a test can read, change behind their backs and script faults on.
//
// It runs no goroutine and no timer: a machine is a few timestamps, and its state is worked out when somebody looks.
package fakecloud

import (
	"slices"
	"sync"
	"time"

	"github.com/scaler/scaler/pkg/providers"
)

// Mode is how a cloud makes machines.
type Mode string

const (
	// Named makes machines at once and knows a repeated step by those of its machines that still exist.
	Named Mode = "named"
	// Keyless is Named, but finds a step's machines only in its lagging list.
	Keyless Mode = "keyless"
	// Counting keeps a count for each group and launches machines, which name no step, until it is met.
	Counting Mode = "counting"
)

// Manual, as a boot or delete time, lasts until [Cloud.Boot] or [Cloud.FinishDeletes].
const Manual = 100 * 365 * 24 * time.Hour

// Spec is what a group's spec may say. A change to either field needs new machines.
type Spec struct {
	InstanceType string `json:"instanceType"`
	Image        string `json:"image"`
}

// Cloud starts empty, with endless stock and no delay anywhere. Its methods are safe for concurrent use.
type Cloud struct {
	mode Mode

	mu                        sync.Mutex
	pools                     map[string]*pool
	byID                      map[string]*machine
	bootTime, deleteTime, lag time.Duration
	stock                     map[string]int
	dudImages                 map[string]bool
	templates                 map[string]providers.Template
	faults                    []*Script
	calls                     []Call
	unlogged                  bool
	serial                    int
}

// New returns an empty cloud.
func New(mode Mode) *Cloud {
	return &Cloud{
		mode: mode, pools: map[string]*pool{}, byID: map[string]*machine{},
		stock: map[string]int{}, dudImages: map[string]bool{}, templates: map[string]providers.Template{},
	}
}

// change runs do on the state, and then lets a counting cloud catch up with its counts.
func (c *Cloud) change(do func()) {
	defer c.lock()()
	do()
	for _, p := range c.pools {
		c.launch(p)
	}
}

func (c *Cloud) lock() (unlock func()) {
	c.mu.Lock()
	return c.mu.Unlock
}

// SetBootTime sets how long machines made from now on are pending.
func (c *Cloud) SetBootTime(d time.Duration) { c.change(func() { c.bootTime = d }) }

// SetDeleteTime sets how long machines deleted from now on are on their way out.
func (c *Cloud) SetDeleteTime(d time.Duration) { c.change(func() { c.deleteTime = d }) }

// SetLag has lists show the machines as they were that long ago.
func (c *Cloud) SetLag(d time.Duration) { c.change(func() { c.lag = d }) }

// SetStock allows only left more machines of an instance type, in all groups together. Deleting returns none.
func (c *Cloud) SetStock(instanceType string, left int) {
	c.change(func() { c.stock[instanceType] = left })
}

// BreakImage keeps machines made from an image pending for ever.
func (c *Cloud) BreakImage(image string) { c.change(func() { c.dudImages[image] = true }) }

// SetTemplate says what a machine of template.InstanceType looks like.
func (c *Cloud) SetTemplate(template providers.Template) {
	c.change(func() { c.templates[template.InstanceType] = template })
}

// SetBounds gives a group limits of the cloud's own, which it shows and enforces.
func (c *Cloud) SetBounds(group string, bounds providers.Bounds) {
	c.change(func() { c.pool(group).bounds = &bounds })
}

// Add makes ready machines from outside, whatever the stock, and returns their ids.
func (c *Cloud) Add(group string, count int) (ids []string) {
	c.change(func() {
		p := c.pool(group)
		for range count {
			m := c.create(p, p.spec, "")
			m.ready = m.born
			ids = append(ids, m.id)
		}
		p.count += count
	})
	return ids
}

// Delete removes machines from outside, at once, and lowers their group's count.
func (c *Cloud) Delete(ids ...string) {
	c.each(ids, func(m *machine) {
		if m.live() {
			c.destroy(m, 0)
		}
	})
}

// Replace has a counting cloud lose machines and launch others, stock allowing, as it does after a failed health check.
func (c *Cloud) Replace(ids ...string) {
	c.each(ids, func(m *machine) {
		c.destroy(m, c.deleteTime)
		m.pool.count++
	})
}

// LaunchAhead has a counting cloud launch a machine beyond its count, as it does before it replaces a healthy one.
func (c *Cloud) LaunchAhead(group string) {
	c.change(func() { c.create(c.pool(group), c.pool(group).spec, "") })
}

// SetCount changes a counting group's count from outside. A decrease kills the oldest machines, protected or not.
func (c *Cloud) SetCount(group string, count int) {
	c.change(func() {
		p := c.pool(group)
		for _, m := range p.machines {
			if p.live > count && m.live() {
				c.destroy(m, c.deleteTime)
			}
		}
		p.count = count
	})
}

// Boot makes pending machines ready, unless their image is broken.
func (c *Cloud) Boot(ids ...string) {
	c.each(ids, func(m *machine) {
		if now := time.Now(); m.ready.After(now) && !c.dudImages[m.spec.Image] {
			m.ready = now
		}
	})
}

// FailNodes puts machines in the state Failed, with err as the cause.
func (c *Cloud) FailNodes(err error, ids ...string) {
	c.each(ids, func(m *machine) { m.failed, m.err = time.Now(), err })
}

// Protect sets whether the cloud itself guards machines against removal.
func (c *Cloud) Protect(protected bool, ids ...string) {
	c.each(ids, func(m *machine) { m.protected = protected })
}

// RefuseDeletes has each delete of these machines refused with err. Nil allows them again.
func (c *Cloud) RefuseDeletes(err error, ids ...string) {
	c.each(ids, func(m *machine) { m.refusal = err })
}

// FinishDeletes ends the deletes that are under way in a group.
func (c *Cloud) FinishDeletes(group string) {
	defer c.lock()()
	now := time.Now()
	for _, m := range c.pool(group).machines {
		if m.gone.After(now) {
			m.gone = now
		}
	}
}

// each panics at an id that the cloud does not know, which is a mistake in the test.
func (c *Cloud) each(ids []string, do func(*machine)) {
	c.change(func() {
		for _, id := range ids {
			m := c.byID[id]
			if m == nil {
				panic("fakecloud: no machine " + id)
			}
			do(m)
		}
	})
}

// Machine is a node, the image that it was made from, and its token if its group checks in.
type Machine struct {
	providers.Node
	Image, Token string
}

// Machines returns a group's machines as they really are, oldest first, with those on their way out.
func (c *Cloud) Machines(group string) (machines []Machine) {
	defer c.lock()()
	now := time.Now()
	for _, m := range c.pool(group).machines {
		if m.exists(now) {
			machines = append(machines, Machine{m.node(now), m.spec.Image, m.token})
		}
	}
	return machines
}

// Token returns what a machine checks in with, or "" if it has no token or the cloud has forgotten it.
func (c *Cloud) Token(id string) string {
	defer c.lock()()
	if m := c.byID[id]; m != nil {
		return m.token
	}
	return ""
}

// Inventory returns the ids of a group's machines, oldest first, without those on their way out. Ids sort by age.
func (c *Cloud) Inventory(group string) (ids []string) {
	defer c.lock()()
	for _, m := range c.pool(group).machines {
		if m.live() {
			ids = append(ids, m.id)
		}
	}
	return ids
}

// History is all that has happened to a group, from outside too.
type History struct {
	// Made counts the machines ever made, and Peak the most that existed at once, with those on their way out.
	Made, Peak int
	// Deleted holds ids, in the order that their deletes began.
	Deleted []string
}

// History returns a group's history.
func (c *Cloud) History(group string) History {
	defer c.lock()()
	history := c.pool(group).history
	history.Deleted = slices.Clone(history.Deleted)
	return history
}
