// Package drain asks whoever knows a node's work whether the node may be deleted.
package drain

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/pkg/events"
)

// replyTimeout is how long a responder has to answer. One that needs longer answers "draining".
const replyTimeout = 2 * time.Second

// NATS asks on a group's drain subject.
type NATS struct {
	Conn      *nats.Conn
	Namespace events.Namespace
}

// Ask sends one request. For a drain, anything but a well-formed reply is an error, since silence is not consent.
// An undrain needs no reply, only somebody to hear it.
func (n NATS) Ask(ctx context.Context, request events.DrainRequest) (events.DrainReply, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return events.DrainReply{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	subject := n.Namespace.DrainSubject(request.Group)
	message, err := n.Conn.RequestWithContext(ctx, subject, body)
	silent := errors.Is(err, context.DeadlineExceeded)
	switch {
	case request.Action == events.Undrain && (err == nil || (silent && n.Conn.IsConnected())):
		return events.DrainReply{}, nil
	case errors.Is(err, nats.ErrNoResponders):
		return events.DrainReply{}, fmt.Errorf("nobody listens on %s", subject)
	case silent:
		return events.DrainReply{}, fmt.Errorf("no answer on %s", subject)
	case err != nil:
		return events.DrainReply{}, fmt.Errorf("ask on %s: %w", subject, err)
	}
	return readReply(message.Data, "on "+subject)
}
