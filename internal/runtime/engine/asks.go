package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/internal/runtime/drain"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// ask puts a saved question about a node's drain, in the background.
func (l *loop) ask(t *tenure, ask group.Ask) {
	settings := t.record.Settings.Drain
	go func() {
		reply, level := group.Reply{Ask: ask, Err: l.s.fence(t.ctx)}, zerolog.DebugLevel
		switch {
		case reply.Err != nil:
		case settings.Via == group.Kubernetes:
			reply.DrainReply, reply.Err = l.askCluster(t.ctx, ask, settings)
			// No result tells of these failures.
			if reply.Err != nil && ask.Action != events.Drain && t.ctx.Err() == nil {
				level = zerolog.WarnLevel
			}
		default:
			drainer := drain.NATS{Conn: l.s.Store.Conn.Conn, Namespace: l.s.Store.Namespace}
			reply.DrainReply, reply.Err = drainer.Ask(t.ctx, events.DrainRequest{Action: ask.Action, Group: l.token, Node: ask.Node})
		}
		l.log(level).Str("node", ask.Node.ID).Str("status", string(reply.Status)).Err(reply.Err).Msg(string(ask.Action))
		l.post(t, func(mail *group.Input) { mail.Replies = append(mail.Replies, reply) })
	}()
}

func (l *loop) askCluster(ctx context.Context, ask group.Ask, settings group.Drain) (events.DrainReply, error) {
	switch cluster := l.s.Cluster; {
	case cluster == nil:
		return events.DrainReply{}, drain.ErrNoCluster
	case ask.Action == events.Undrain:
		return events.DrainReply{}, cluster.Undrain(ctx, ask.Node)
	case ask.Action == group.Forget:
		return events.DrainReply{}, cluster.Forget(ctx, ask.Node)
	case settings.KeepLocalStorage:
		keeper, able := cluster.(drain.StorageKeeper)
		if !able {
			return events.DrainReply{}, errors.New("drain.keepLocalStorage needs a Cluster that has the method DrainUnlessLocalStorage")
		}
		return keeper.DrainUnlessLocalStorage(ctx, ask.Node)
	default:
		return cluster.Drain(ctx, ask.Node)
	}
}

// askReadiness holds back the listed nodes that are not Ready in the cluster. If the cluster cannot tell, the whole
// list fails: either guess could cost a working node. A group with no nodes asks too, and so buys none in vain.
func (l *loop) askReadiness(ctx context.Context, nodes []providers.Node) ([]providers.Node, error) {
	ids := make([]string, len(nodes))
	for i, node := range nodes {
		ids[i] = node.ProviderID
	}
	var joined map[string]bool
	err := drain.ErrNoCluster
	if l.s.Cluster != nil {
		joined, err = l.s.Cluster.Ready(ctx, ids)
	}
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
