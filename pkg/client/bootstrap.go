package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/broker/nodecall"
	"github.com/scaler/scaler/pkg/events"
)

const (
	bootstrapQueue       = "bootstrap"
	concurrentBootstraps = 64
	lastFlushTimeout     = 2 * time.Second
)

// ServeBootstrap gives the nodes that source has claimed in group their secrets, until ctx ends. It then waits for the
// calls of secret that are under way, and returns nil. Any number may run, and one of them answers each request.
// The nodes of a pool's claims are asked for under the pool's name, and never under that of the member which has them.
//
// Up to 64 calls of secret run at once, each for as long as the gateway waits, which is 10 seconds. A node that asks
// beyond that, or whose call fails, is told to ask again. The error's text is sent nowhere, so log it in secret.
//
// The connection's user must be allowed to subscribe to scale.bootstrap.<group>.<source>, and to reply.
func (c *Client) ServeBootstrap(ctx context.Context, group, source string, secret func(context.Context, events.BootstrapRequest) ([]byte, error)) error {
	if err := checkGroup(group); err != nil {
		return err
	}
	subject := c.namespace.BootstrapSubject(group, cmp.Or(source, events.DefaultSource))
	requests, closed := make(chan *nats.Msg), make(chan struct{})
	subscription, err := c.conn.Listen(subject, bootstrapQueue, func(request *nats.Msg) {
		select {
		case requests <- request:
		case <-ctx.Done():
			refuseBootstrap(request, "503", "the responder is stopping")
		}
	})
	if err != nil {
		return fmt.Errorf("subscribe to %s: %w", subject, err)
	}
	subscription.SetClosedHandler(func(string) { close(closed) })
	var running sync.WaitGroup
	defer func() {
		_ = subscription.Unsubscribe()
		running.Wait()
		// The caller may close the connection next.
		_ = c.conn.FlushTimeout(lastFlushTimeout)
	}()
	places := make(chan struct{}, concurrentBootstraps)
	for subscription.IsValid() {
		select {
		case <-ctx.Done():
			return nil
		case <-closed:
		case request := <-requests:
			select {
			case places <- struct{}{}:
				running.Go(func() {
					defer func() { <-places }()
					answerBootstrap(ctx, request, secret)
				})
			default:
				// In a queue it could outlast the gateway's wait, and a secret would be made for nobody.
				refuseBootstrap(request, "503", "the responder is busy")
			}
		}
	}
	return nats.ErrConnectionClosed
}

func answerBootstrap(ctx context.Context, message *nats.Msg, secret func(context.Context, events.BootstrapRequest) ([]byte, error)) {
	var request events.BootstrapRequest
	if json.Unmarshal(message.Data, &request) != nil {
		refuseBootstrap(message, "400", "this is no bootstrap request")
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), nodecall.BootstrapTimeout)
	defer cancel()
	if data, err := secret(ctx, request); err != nil {
		refuseBootstrap(message, "500", "the responder failed")
	} else if errors.Is(message.Respond(data), nats.ErrMaxPayload) {
		refuseBootstrap(message, nodecall.CodeTooLarge, "the secret outgrows max_payload")
	}
}

func refuseBootstrap(message *nats.Msg, code, text string) {
	// If this is lost, the gateway's wait ends in the same way.
	_ = message.RespondMsg(&nats.Msg{Header: nats.Header{nodecall.ErrorHeader: {text}, nodecall.ErrorCodeHeader: {code}}})
}
