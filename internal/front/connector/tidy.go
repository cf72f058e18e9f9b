package connector

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/scaler/scaler/pkg/events"
)

// keepTidy removes the runners that have no machine, and the machines that get no job.
func (c *Connector) keepTidy(ctx context.Context) {
	const pollsApart = 5
	tidying := trouble{log: c.log, what: "look for stray runners and idle machines"}
	var strays map[Runner]bool
	for Sleep(ctx, min(pollsApart*c.Poll, c.ShrinkDelay, c.IdleTimeout/2)) {
		bounded, cancel := context.WithTimeout(ctx, callTimeout)
		// A machine is saved before its runner is made, so the later read has that of every runner in the earlier one.
		runners, err := c.system.Runners(bounded, "")
		status, unread := c.status.Get(bounded)
		if err = errors.Join(err, aboutGroup(c.Group, unread)); err == nil {
			strays, err = c.removeStrays(bounded, runners, status, strays)
			err = errors.Join(err, c.giveBackIdle(bounded, runners, status))
		}
		tidying.note(ctx, err)
		cancel()
	}
}

// removeStrays removes the runners that were without a machine last time too, and returns those that are now. One that is
// online has a machine somewhere, as it would if another installation had the very same settings.
func (c *Connector) removeStrays(ctx context.Context, runners []Runner, status events.Status, before map[Runner]bool) (strays map[Runner]bool, err error) {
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
			c.log.Warn().Str("runner", runner.Name).Msg("removed a runner whose machine ended without finishing a job; if many do, check that machines can start it")
		} else if !errors.Is(fault, ErrBusy) {
			err = fault
		}
	}
	return strays, err
}

// giveBackIdle removes the claim's machines that get no job. If jobs still wait, scaler makes others.
// Only removing a runner tells for certain whether it has a job, so that comes first.
func (c *Connector) giveBackIdle(ctx context.Context, runners []Runner, status events.Status) (faults error) {
	_, held := c.held(status)
	nodes := map[string]events.Node{}
	for _, node := range held {
		nodes[c.runnerName(node.Group, node.ID)] = node
	}
	for _, name := range c.idle.overdue(nodes, runners, c.IdleTimeout, !c.surplus.Load()) {
		node := nodes[name]
		err := c.retire(ctx, node.Group, node.ID)
		if err == nil {
			c.log.Warn().Str("node", node.ID).Msg("giving back a machine that has no job")
			_, err = c.scaler.Publish(ctx, node.Group, events.Request{Action: events.Remove, Source: c.Name, Nodes: []string{node.ID}, Reason: "its runner got no job"})
		}
		if err == nil || errors.Is(err, ErrBusy) {
			c.idle.set(name, idleness{since: time.Now(), hadRunner: errors.Is(err, ErrBusy)})
		} else {
			faults = err
		}
	}
	return faults
}
