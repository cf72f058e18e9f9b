package jsapi

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

const listenTimeout = 2 * time.Second

// Listen subscribes, in a queue group unless queue is empty, and returns NATS's refusal if there is one. A server that
// does not answer has refused nothing: the subscription stands, and takes effect when the connection is back.
func (c Conn) Listen(subject, queue string, handle nats.MsgHandler) (*nats.Subscription, error) {
	earlier := c.LastError()
	subscription, err := c.QueueSubscribe(subject, queue, handle)
	if err != nil {
		return nil, err
	}
	_ = c.FlushTimeout(listenTimeout)
	if last := c.LastError(); Denied(last) && !errors.Is(last, earlier) && strings.Contains(last.Error(), "Subscription to "+strconv.Quote(subject)) {
		_ = subscription.Unsubscribe()
		return nil, last
	}
	return subscription, nil
}
