package engine

import (
	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/drain"
	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/pkg/events"
)

// ask puts a saved question about a node's drain, in the background.
func (l *loop) ask(t *tenure, ask group.Ask) {
	drainer := drain.NATS{Conn: l.s.Store.Conn, Namespace: l.s.Store.Namespace}
	go func() {
		reply := group.Reply{Ask: ask, Err: l.s.fence(t.ctx)}
		if reply.Err == nil {
			reply.DrainReply, reply.Err = drainer.Ask(t.ctx, events.DrainRequest{Action: ask.Action, Group: l.token, Node: ask.Node})
		}
		l.log(zerolog.DebugLevel).Str("node", ask.Node.ID).Str("status", string(reply.Status)).Err(reply.Err).Msg(string(ask.Action))
		l.post(t, func(mail *group.Input) { mail.Replies = append(mail.Replies, reply) })
	}()
}
