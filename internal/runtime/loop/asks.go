package loop

import (
	"context"
	"slices"

	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/group"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// ask puts a saved question about a node's drain, in the background.
func (l *Loop) ask(t *tenure, ask fleet.Ask) {
	how := t.Settings.Drain
	l.s.Clock.Go(func() {
		reply, level := fleet.Reply{Ask: ask}, zerolog.DebugLevel
		reply.DrainReply, reply.Err = l.s.Outside.Ask(t.ctx, l.Group, ask, how)
		// No result tells of these failures.
		if reply.Err != nil && how.Via == settings.Kubernetes && ask.Action != events.Drain && t.ctx.Err() == nil {
			level = zerolog.WarnLevel
		}
		l.log(level).Str("node", ask.Node.ID).Str("status", string(reply.Status)).Err(reply.Err).Msg(string(ask.Action))
		l.post(t, func(mail *group.Input) { mail.Replies = append(mail.Replies, reply) })
	})
}

// askReadiness holds back the listed nodes that are not Ready in the cluster. If the cluster cannot tell, the whole
// list fails: either guess could cost a working node. A group with no nodes asks too, and so buys none in vain.
func (l *Loop) askReadiness(ctx context.Context, nodes []providers.Node) ([]providers.Node, error) {
	ids := make([]string, len(nodes))
	for i, node := range nodes {
		ids[i] = node.ProviderID
	}
	joined, err := l.s.Outside.Joined(ctx, ids)
	if err == nil {
		return pendingUnless(joined, nodes), nil
	}
	if ctx.Err() == nil {
		l.log(zerolog.WarnLevel).Err(err).Msg("cannot tell which nodes are Ready in Kubernetes")
	}
	return nil, providers.Errorf(providers.Transient, "Kubernetes: %w", err)
}

// pendingUnless returns a copy, as a provider may hand the same nodes to several callers.
func pendingUnless(joined map[string]bool, nodes []providers.Node) []providers.Node {
	nodes = slices.Clone(nodes)
	for i, node := range nodes {
		if node.State == providers.Ready && !joined[node.ProviderID] {
			nodes[i].State = providers.Pending
		}
	}
	return nodes
}
