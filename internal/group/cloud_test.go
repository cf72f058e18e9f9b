package group_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// machine keeps the times of its life, so that a lagging list can show it as it was.
type machine struct {
	id, step, spec       string
	made, boots          time.Time
	deleted, gone        time.Time
	dud, guarded         bool
	stopped              bool
	foreign, lostOutside bool
	// says is its answer to a drain, if not consent. It is cordoned from a drain until an undrain.
	says              events.DrainStatus
	cordoned, drained bool
	asks              int
}

func past(event, at time.Time) bool { return !event.IsZero() && !event.After(at) }

func (m *machine) exists(at time.Time) bool { return past(m.made, at) && !past(m.gone, at) }

func (m *machine) shown(at time.Time) providers.Node {
	node := providers.Node{ID: m.id, Name: "host-" + m.id, CreatedAt: m.made, Step: m.step, Protected: m.guarded, State: providers.Ready}
	switch {
	case past(m.deleted, at):
		node.State = providers.Removing
	case !past(m.boots, at):
		node.State = providers.Pending
	case m.dud:
		node.State = providers.Failed
	case m.stopped:
		node.State = providers.Stopped
	}
	return node
}

// fault is how one call fails. Only an error of kind Unknown can hide a call that took effect.
type fault struct {
	kind       providers.Kind
	tookEffect bool
}

const listCall group.StepKind = "list"

// cloud is a model provider. It names its machines at once or, if counting, keeps a count and fills it later.
type cloud struct {
	w        *world
	counting bool
	// lag is how far lists trail the truth.
	lag, bootTime, deleteTime time.Duration
	// stock is how many machines can exist at once, and duds how many of the next ones fail to boot.
	stock, duds int
	// stockOf is the stock of single specs.
	stockOf map[string]int
	faults  map[group.StepKind][]fault

	machines []*machine
	desired  int
	calls    map[group.StepKind]int
}

// fail makes the next calls of a kind fail.
func (c *cloud) fail(call group.StepKind, times int, f fault) {
	c.faults[call] = append(c.faults[call], slices.Repeat([]fault{f}, times)...)
}

func (c *cloud) nextFault(call group.StepKind) (proceed bool, err error) {
	c.calls[call]++
	if len(c.faults[call]) == 0 {
		return true, nil
	}
	f := c.faults[call][0]
	c.faults[call] = c.faults[call][1:]
	return f.tookEffect, providers.Errorf(f.kind, "%s: %s", call, f.kind)
}

func (c *cloud) where(match func(*machine) bool) []*machine {
	return slices.DeleteFunc(slices.Clone(c.machines), func(m *machine) bool { return !match(m) })
}

// live lists the machines that are not on their way out.
func (c *cloud) live() []*machine {
	return c.where(func(m *machine) bool { return m.deleted.IsZero() })
}

func (c *cloud) liveOf(spec string) int {
	return len(c.where(func(m *machine) bool { return m.deleted.IsZero() && m.spec == spec }))
}

func (c *cloud) machine(id string) *machine {
	return c.machines[slices.IndexFunc(c.machines, func(m *machine) bool { return m.id == id })]
}

func (c *cloud) create(step string) *machine {
	m := &machine{id: fmt.Sprintf("n%d", len(c.machines)+1), step: step, made: c.w.now, boots: c.w.now.Add(c.bootTime), dud: c.duds > 0}
	c.duds = max(c.duds-1, 0)
	c.machines = append(c.machines, m)
	c.w.note("cloud makes %s", m.id)
	return m
}

func (c *cloud) delete(m *machine) {
	if m.deleted.IsZero() {
		m.deleted, m.gone = c.w.now, c.w.now.Add(c.deleteTime)
		c.desired--
		c.w.note("cloud deletes %s", m.id)
	}
}

// addOutside makes a ready machine behind scaler's back.
func (c *cloud) addOutside() *machine {
	m := c.create("")
	m.foreign, m.dud, m.boots = true, false, m.made
	c.desired++
	return m
}

// deleteOutside deletes a machine behind scaler's back.
func (c *cloud) deleteOutside(m *machine) {
	m.lostOutside = true
	c.delete(m)
}

// fill lets a counting cloud work towards its count.
func (c *cloud) fill() {
	for c.counting && len(c.live()) < min(c.desired, c.stock) {
		c.create("")
	}
}

func (c *cloud) list() (providers.Observation, error) {
	if _, err := c.nextFault(listCall); err != nil {
		return providers.Observation{}, err
	}
	var observation providers.Observation
	at := c.w.now.Add(-c.lag)
	for _, m := range c.machines {
		if m.exists(at) {
			observation.Nodes = append(observation.Nodes, m.shown(at))
		}
	}
	if c.counting {
		observation.Undelivered = max(c.desired-len(c.live()), 0)
	}
	return observation, nil
}

func (c *cloud) call(step group.Step) group.Answer {
	answer := group.Answer{Key: step.Key}
	proceed, err := c.nextFault(step.Kind)
	switch {
	case !proceed:
	case step.Kind == group.RemoveStep:
		answer.Removed = c.remove(step.IDs)
	case step.Kind == group.WithdrawStep:
		c.desired = min(c.desired, max(step.Total, len(c.live())))
	case c.counting:
		c.desired = max(c.desired, step.Total)
		c.w.after(3*time.Second, c.fill)
	default:
		answer.Err = c.grow(step)
	}
	if err != nil {
		answer = group.Answer{Key: step.Key, Err: err}
	}
	if kind := providers.KindOf(answer.Err); step.Kind == group.GrowStep && kind != providers.Unknown {
		for _, m := range c.where(func(m *machine) bool { return m.step == step.Key && m.exists(c.w.now) }) {
			answer.Grown.Nodes = append(answer.Grown.Nodes, m.shown(c.w.now))
		}
	}
	return answer
}

func (c *cloud) grow(step group.Step) error {
	for range step.Count - len(c.where(func(m *machine) bool { return m.step == step.Key })) {
		stock, scarce := c.stockOf[step.Spec.ID]
		if len(c.live()) >= c.stock || (scarce && c.liveOf(step.Spec.ID) >= stock) {
			return providers.Errorf(providers.OutOfStock, "sold out")
		}
		c.create(step.Key).spec = step.Spec.ID
	}
	return nil
}

func (c *cloud) remove(ids []string) providers.RemoveReceipt {
	receipt := providers.RemoveReceipt{Refused: map[string]error{}}
	for _, id := range ids {
		if m := c.machine(id); m.guarded && m.deleted.IsZero() {
			receipt.Refused[id] = providers.Errorf(providers.Permanent, "protected")
		} else {
			c.delete(m)
		}
	}
	c.w.after(3*time.Second, c.fill)
	return receipt
}
