package connector

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/scaler/scaler/pkg/events"
)

// keepTidy removes the runners that have no machine, and the machines that get no job.
func (c *Connector) keepTidy(ctx context.Context) {
	tidying := trouble{log: c.log, what: "look for stray runners and idle machines"}
	var strays map[Runner]bool
	for sleep(ctx, min(c.ShrinkDelay, c.IdleTimeout/2)) {
		bounded, cancel := context.WithTimeout(ctx, callTimeout)
		var err error
		strays, err = c.removeStrays(bounded, strays)
		tidying.note(ctx, errors.Join(err, c.giveBackIdle(bounded)))
		cancel()
	}
}

// removeStrays removes the runners that were without a machine last time too, and returns those that are now. One that is
// online has a machine somewhere, as it would if another installation had the very same settings.
func (c *Connector) removeStrays(ctx context.Context, before map[Runner]bool) (strays map[Runner]bool, err error) {
	// A machine is saved before its runner is made, so the later read has that of every runner in the earlier one.
	runners, err := c.system.Runners(ctx, "")
	if err != nil {
		return before, err
	}
	status, err := c.status.Get(ctx)
	if err != nil {
		return before, aboutGroup(c.Group, err)
	}
	groups, err := statusesOf(ctx, c.scaler, status)
	if err != nil {
		return before, err
	}
	live, prefix, strays := map[string]bool{}, c.RunnerPrefix(), map[Runner]bool{}
	for _, group := range groups {
		for _, node := range group.Nodes {
			live[c.runnerName(group.Group, node.ID)] = true
		}
	}
	for _, runner := range runners {
		if runner.Online || live[runner.Name] || !strings.HasPrefix(runner.Name, prefix) {
			continue
		}
		if strays[runner] = true; !before[runner] {
			continue
		}
		if fault := c.system.Remove(ctx, runner); fault == nil {
			c.log.Info().Str("runner", runner.Name).Msg("removed a runner whose machine has gone")
		} else if !errors.Is(fault, ErrBusy) {
			err = fault
		}
	}
	return strays, err
}

// giveBackIdle removes the claim's machines that have not been seen with a job for IdleTimeout. If jobs still wait,
// scaler makes others. Only removing a runner tells for certain whether it has a job, so that comes first.
func (c *Connector) giveBackIdle(ctx context.Context) (faults error) {
	status, err := c.status.Get(ctx)
	if err != nil {
		return nil // removeStrays has said so
	}
	_, held := c.held(status)
	nodes := map[string]events.Node{}
	for _, node := range held {
		nodes[c.runnerName(node.Group, node.ID)] = node
	}
	for _, name := range c.idle.overdue(nodes, c.IdleTimeout) {
		node := nodes[name]
		err := c.retire(ctx, node.Group, node.ID)
		if err == nil {
			c.log.Warn().Str("node", node.ID).Msg("giving back a machine that has got no job")
			_, err = c.scaler.Publish(ctx, node.Group, events.Request{Action: events.Remove, Source: c.Name, Nodes: []string{node.ID}, Reason: "its runner got no job"})
		}
		if err == nil || errors.Is(err, ErrBusy) {
			c.idle.set(name, time.Now())
		} else {
			faults = err
		}
	}
	return faults
}

// idleClock has, by runner's name, when each held machine was first seen or last found busy.
type idleClock struct {
	mu    sync.Mutex
	since map[string]time.Time
}

func (i *idleClock) set(name string, at time.Time) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.since == nil {
		i.since = map[string]time.Time{}
	}
	i.since[name] = at
}

func (i *idleClock) expire(name string) { i.set(name, time.Time{}) }

// restart gives every machine its time afresh, but for those that have expired.
func (i *idleClock) restart() {
	i.mu.Lock()
	defer i.mu.Unlock()
	maps.DeleteFunc(i.since, func(_ string, since time.Time) bool { return !since.IsZero() })
}

// overdue forgets all but the held machines, and names those whose time is up.
func (i *idleClock) overdue(held map[string]events.Node, timeout time.Duration) (names []string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	earlier := i.since
	i.since = make(map[string]time.Time, len(held))
	for name := range held {
		since, known := earlier[name]
		if !known {
			since = time.Now()
		}
		if i.since[name] = since; time.Since(since) >= timeout {
			names = append(names, name)
		}
	}
	return names
}
