package client

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/history"
	"github.com/scaler/scaler/pkg/events"
)

// recentResults is how many results a watch without a consumer remembers, so as to report each once.
const recentResults = 4096

// Filter narrows [Client.Watch], [Client.Failed] and [Client.Results]. An empty field matches everything.
type Filter struct {
	Group string
	// Source leaves out other sources' results, and the events about their requests.
	Source string
}

// Update holds either an event or a result.
type Update struct {
	Event  *events.Event  `json:"event,omitempty"`
	Result *events.Result `json:"result,omitempty"`
}

// Watch reports events and results from now on, and closes the channel when ctx or the connection ends. Results
// arrive in the order stored, those of an outage included; events may be lost. A user whom NATS confines to one
// source has to name it in the filter, and gets its results only while connected.
func (c *Client) Watch(ctx context.Context, filter Filter) (<-chan Update, error) {
	subject, err := c.resultSubjects(filter)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	arrivals := make(chan Update)
	report := func(update Update) {
		select {
		case arrivals <- update:
		case <-ctx.Done():
		}
	}
	err = c.followResults(ctx, subject, report)
	if jsapi.Denied(err) && filter.Source != "" {
		err = c.overhearResults(ctx, subject, report)
	}
	if err != nil {
		cancel()
		return nil, fmt.Errorf("watch results: %w", err)
	}
	progress, err := c.conn.Subscribe(c.namespace.EventSubject(cmp.Or(filter.Group, "*"), "*"), func(message *nats.Msg) {
		event, err := events.DecodeEvent(message.Data)
		if err == nil && (filter.Source == "" || event.Source == "" || events.Token(event.Source) == events.Token(filter.Source)) {
			report(Update{Event: &event})
		}
	})
	stop := func() {
		cancel()
		_ = progress.Unsubscribe()
	}
	if err = cmp.Or(err, c.conn.FlushTimeout(jsapi.Timeout)); err != nil {
		stop()
		return nil, fmt.Errorf("watch events: %w", err)
	}

	// The subscriptions' handlers may outlive ctx, so they cannot be the ones to use a channel that gets closed.
	updates := make(chan Update)
	go func() {
		defer close(updates)
		defer stop()
		closed := c.conn.StatusChanged(nats.CLOSED)
		defer c.conn.RemoveStatusListener(closed)
		for ctx.Err() == nil && !c.conn.IsClosed() {
			select {
			case <-ctx.Done():
			case <-closed:
			case update := <-arrivals:
				select {
				case updates <- update:
				case <-ctx.Done():
				}
			}
		}
	}()
	return updates, nil
}

// followResults reports each result that is stored from now until ctx ends.
func (c *Client) followResults(ctx context.Context, subject string, report func(Update)) error {
	last, err := c.lastResultSequence(ctx)
	if err != nil {
		return err
	}
	// The handler of a subscription that has ended may still be running.
	var mu sync.Mutex
	handle := func(message *nats.Msg) {
		mu.Lock()
		defer mu.Unlock()
		// An ordered consumer that is made anew before its first message starts from the stream's beginning.
		metadata, err := message.Metadata()
		if err != nil || metadata.Sequence.Stream <= last {
			return
		}
		last = metadata.Sequence.Stream
		if result, err := events.DecodeResult(message.Data); err == nil {
			report(Update{Result: &result})
		}
	}
	subscribe := func() (*nats.Subscription, error) {
		mu.Lock()
		start := last + 1
		mu.Unlock()
		return history.Consume(c.conn, c.namespace.ResultsStream(), subject, start, handle)
	}
	subscription, err := subscribe()
	if err != nil {
		return err
	}
	// nats.go ends the subscription if a try to make its consumer anew is refused, or is cut short by a reconnect.
	go func() {
		for err := error(nil); err == nil; {
			select {
			case <-ctx.Done():
				_ = subscription.Unsubscribe()
				return
			case <-subscription.StatusChanged(nats.SubscriptionClosed):
				subscription, err = backoff.RetryWithData(subscribe, backoff.WithContext(jsapi.Backoff(), ctx))
			}
		}
	}()
	return nil
}

// overhearResults follows results without a consumer, confirming each from the stream.
func (c *Client) overhearResults(ctx context.Context, subject string, report func(Update)) error {
	recent, older := map[events.Key]bool{}, map[events.Key]bool{}
	subscription, err := c.conn.Subscribe(subject, func(message *nats.Msg) {
		tokens := strings.Split(message.Subject, ".")
		tokens = tokens[len(tokens)-4:]
		key := events.Key{Group: tokens[0], Source: tokens[1], ID: tokens[2]}
		if recent[key] || older[key] {
			return
		}
		ctx, cancel := context.WithTimeout(ctx, jsapi.Timeout)
		defer cancel()
		result, err := c.await(ctx, key)
		if err != nil {
			return
		}
		if len(recent) >= recentResults {
			recent, older = map[events.Key]bool{}, recent
		}
		recent[key] = true
		report(Update{Result: &result})
	})
	if err == nil {
		context.AfterFunc(ctx, func() { _ = subscription.Unsubscribe() })
	}
	return err
}

func (c *Client) resultSubjects(filter Filter) (string, error) {
	group, source := "*", "*"
	if filter.Group != "" {
		if err := checkGroup(filter.Group); err != nil {
			return "", err
		}
		group = filter.Group
	}
	if filter.Source != "" {
		source = events.Token(filter.Source)
	}
	return c.namespace.ResultSubject(events.Key{Group: group, Source: source, ID: "*"}, "*"), nil
}

func (c *Client) lastResultSequence(ctx context.Context) (last uint64, err error) {
	stream := c.namespace.ResultsStream()
	err = c.conn.Persist(ctx, "STREAM.INFO."+stream, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, jsapi.Timeout)
		defer cancel()
		info, err := c.store.Info(ctx, stream)
		if err == nil {
			last = info.State.LastSeq
		}
		return err
	})
	return last, err
}
