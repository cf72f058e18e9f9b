package main

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/pkg/events"
)

// results is a copy of the results stream. Only one goroutine at a time may read into it.
type results struct {
	conn *nats.Conn

	mu sync.Mutex
	// all is in the stream's order, and has no gap.
	all  []events.Result
	byID map[requestID]events.Result
}

type requestID struct{ group, id string }

func newResults(conn *nats.Conn) *results {
	return &results{conn: conn, byID: map[requestID]events.Result{}}
}

// catchUp reads from the stream's leader up to the first sequence that has no message.
func (r *results) catchUp(ctx context.Context) error {
	for {
		queries := make([]jsapi.Query, 8)
		for i := range queries {
			queries[i].Sequence = uint64(r.count() + i + 1)
		}
		messages, err := jsapi.GetAll(ctx, jsapi.Conn{Conn: r.conn}, namespace.ResultsStream(), queries)
		if err != nil {
			return err
		}
		for i, message := range messages {
			if message == nil {
				return nil
			}
			result, err := events.DecodeResult(message.Data)
			if err != nil {
				return fmt.Errorf("result %d: %w", queries[i].Sequence, err)
			}
			r.mu.Lock()
			r.all, r.byID[requestID{result.Group, result.ID}] = append(r.all, result), result
			r.mu.Unlock()
		}
	}
}

func (r *results) count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.all)
}

func (r *results) get(group, id string) (events.Result, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	result, ok := r.byID[requestID{group, id}]
	return result, ok
}

// added returns the nodes that a request received, if it has completed.
func (r *results) added(group, id string) []events.Node {
	if result, _ := r.get(group, id); result.Outcome == events.Completed {
		return result.Added
	}
	return nil
}

func (r *results) of(group string) []events.Result {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.all), func(result events.Result) bool { return result.Group != group })
}
