package history

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/broker/jsapi"
)

const (
	// heartbeat is how soon a lost consumer is noticed and made anew.
	heartbeat = time.Second
	// patience is how long NATS may be silent.
	patience = 10 * time.Second
)

// Consume follows a stream from a sequence. It uses the push form of an ordered consumer, because the pull form can stall in a burst.
// One that is made anew before its first message starts from the stream's beginning.
func Consume(conn jsapi.Conn, stream, subject string, start uint64, handle nats.MsgHandler) (*nats.Subscription, error) {
	js, err := conn.Conn.JetStream(nats.APIPrefix(conn.API("")))
	if err != nil {
		return nil, err
	}
	return js.Subscribe(subject, handle, nats.BindStream(stream), nats.OrderedConsumer(), nats.IdleHeartbeat(heartbeat), nats.StartSequence(start))
}

// replay visits a subject's messages from start to last, or until visit fails. The subject must have one from start on.
func (r *Reader) replay(ctx context.Context, stream, subject string, start, last uint64, visit func(sequence uint64, message *nats.Msg) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conn, messages := r.store.Conn, make(chan *nats.Msg, 32)
	var subscription *nats.Subscription
	err := conn.UnlessDenied(ctx, "CONSUMER.CREATE."+stream, func(context.Context) (err error) {
		subscription, err = Consume(conn, stream, subject, start, func(message *nats.Msg) {
			select {
			case messages <- message:
			case <-ctx.Done():
			}
		})
		return err
	})
	if err != nil {
		return err
	}
	defer func() { _ = subscription.Unsubscribe() }()
	return conn.UnlessDenied(ctx, "$JS.FC.", func(ctx context.Context) error {
		for silence := time.NewTimer(patience); ; silence.Reset(patience) {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-silence.C:
				return fmt.Errorf("stream %s: %w", stream, nats.ErrTimeout)
			case message := <-messages:
				metadata, err := message.Metadata()
				if err != nil {
					return err
				}
				sequence := metadata.Sequence.Stream
				if sequence >= start && sequence <= last {
					err = visit(sequence, message)
				}
				if err != nil || sequence >= last || metadata.NumPending == 0 {
					return err
				}
			}
		}
	})
}
