package client

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/pkg/events"
)

const (
	// drainPatience is less than the 2 s for which a worker waits.
	drainPatience = 1500 * time.Millisecond
	drainTimeout  = 30 * time.Second
)

// ServeDrain answers for the nodes of a group that has drain.via: nats, until ctx ends. It then waits for the calls of
// decide that are under way, and returns nil. For a pool, serve each of its members.
//
// Every responder hears every question, and the worker takes the first answer. So decide must return the zero reply,
// which sends nothing, for a node that is somebody else's: see [events.DrainRequest.Source]. For an undrain, any other
// reply says that it was heard.
//
// A call of decide has 30 seconds. If it is slow the worker is told "draining", and gets the reply when it asks again.
//
// The connection's user must be allowed to subscribe to scale.drain.<group>, and to reply.
func (c *Client) ServeDrain(ctx context.Context, group string, decide func(context.Context, events.DrainRequest) events.DrainReply) error {
	if err := checkGroup(group); err != nil {
		return err
	}
	subject, closed := c.namespace.DrainSubject(group), make(chan struct{})
	d := &drains{decide: decide, slow: map[string]*verdict{}}
	subscription, err := c.conn.Listen(subject, "", func(message *nats.Msg) { d.hear(ctx, message) })
	if err != nil {
		return fmt.Errorf("subscribe to %s: %w", subject, err)
	}
	subscription.SetClosedHandler(func(string) { close(closed) })
	defer d.wait()
	if subscription.IsValid() {
		select {
		case <-ctx.Done():
			_ = subscription.Unsubscribe()
			return nil
		case <-closed:
		}
	}
	return nats.ErrConnectionClosed
}

type drains struct {
	decide func(context.Context, events.DrainRequest) events.DrainReply

	mu      sync.Mutex
	stopped bool
	running sync.WaitGroup
	// slow has, by node, the verdicts that no worker has been given yet.
	slow map[string]*verdict
}

// verdict is one call of decide.
type verdict struct {
	action events.DrainAction
	ready  chan struct{}
	reply  events.DrainReply
}

func (d *drains) hear(ctx context.Context, message *nats.Msg) {
	var request events.DrainRequest
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stopped || json.Unmarshal(message.Data, &request) != nil {
		return
	}
	node := request.Node.ID
	v := d.slow[node]
	// After an undrain the node may get work, so an earlier consent is void.
	if v == nil || v.action != request.Action {
		v = &verdict{action: request.Action, ready: make(chan struct{})}
		d.slow[node] = v
		d.running.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, drainTimeout)
			defer cancel()
			v.reply = d.decide(ctx, request)
			close(v.ready)
			time.AfterFunc(drainTimeout, func() { d.forget(node, v) })
		})
	}
	d.running.Go(func() {
		reply := events.DrainReply{Status: events.Draining}
		select {
		case <-v.ready:
			reply = v.reply
			d.forget(node, v)
		case <-time.After(drainPatience):
		}
		if body, err := json.Marshal(reply); err == nil && reply.Status != "" {
			// If this is lost, the worker asks again.
			_ = message.Respond(body)
		}
	})
}

func (d *drains) forget(node string, v *verdict) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.slow[node] == v {
		delete(d.slow, node)
	}
}

func (d *drains) wait() {
	d.mu.Lock()
	d.stopped = true
	d.mu.Unlock()
	d.running.Wait()
}
