package connector

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/scaler/scaler/pkg/events"
)

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// RunnerPrefix begins the name of each of this connector's runners, and of no other's.
func (s Settings) RunnerPrefix() string { return namePart(s.Name, s.Namespace, s.Group) + "-" }

// runnerName follows from the node alone, so that nothing need be stored. It has at most 63 characters; GitHub takes 64.
func (s Settings) runnerName(group, node string) string {
	return s.RunnerPrefix() + namePart(node, group)
}

// namePart is a name that people can recognise, and a digest of what makes it unique.
func namePart(name string, scope ...string) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q", name, scope))
	return fmt.Sprintf("%.24s-%x", unsafeInName.ReplaceAllString(name, "_"), digest[:3])
}

// retire takes a machine's runners out of the CI system.
func (c *Connector) retire(ctx context.Context, group, node string) error {
	runners, err := c.system.Runners(ctx, c.runnerName(group, node))
	for _, runner := range runners {
		err = errors.Join(err, c.system.Remove(ctx, runner))
	}
	return err
}

func (c *Connector) bootstrap(ctx context.Context, request events.BootstrapRequest) ([]byte, error) {
	log := c.log.With().Str("node", request.Node.ID).Logger()
	credential, err := c.register(ctx, request.Group, request.Node.ID)
	if err != nil {
		log.Warn().Err(err).Msg("made no runner for a machine, which will ask again")
		return nil, err
	}
	name := c.runnerName(request.Group, request.Node.ID)
	c.idle.set(name, idleness{hadRunner: true})
	log.Info().Str("runner", name).Msg("made a runner")
	return credential, nil
}

func (c *Connector) register(ctx context.Context, group, node string) ([]byte, error) {
	// A machine asks again if the answer was lost. A job that asks, with its machine's token, meets ErrBusy.
	if err := c.retire(ctx, group, node); err != nil {
		return nil, err
	}
	credential, err := c.system.Register(ctx, c.runnerName(group, node))
	if err != nil {
		return nil, err
	}
	// A drain is saved before it is asked for. So either this read shows it, or that drain will find the runner.
	status, err := c.status.Get(ctx)
	if _, nodes := c.held(status); err == nil && !slices.ContainsFunc(nodes, func(n events.Node) bool { return n.ID == node && n.Group == group }) {
		err = errors.New("the connector's claim does not hold it")
	}
	if err != nil {
		return nil, errors.Join(err, c.retire(ctx, group, node))
	}
	return credential, nil
}

func (c *Connector) drain(ctx context.Context, request events.DrainRequest) events.DrainReply {
	if request.Action == events.Undrain {
		// If its runner was taken out, the machine will never get a job.
		c.idle.set(c.runnerName(request.Group, request.Node.ID), idleness{expired: true})
		return events.DrainReply{Status: events.Drained}
	}
	switch err := c.retire(ctx, request.Group, request.Node.ID); {
	case errors.Is(err, ErrBusy):
		return events.DrainReply{Status: events.Refused, Message: err.Error()}
	case err != nil:
		return events.DrainReply{Status: events.Draining, Message: err.Error()}
	}
	c.log.Info().Str("node", request.Node.ID).Msg("drained a machine")
	return events.DrainReply{Status: events.Drained}
}
