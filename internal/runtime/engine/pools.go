package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/runtime/loop"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// atOnce keeps a pool well below the number of requests that a server queues.
const atOnce = 256

func (b *broker) Forward(ctx context.Context, requests []loop.Forwarded) error {
	prefix := string(b.Namespace) + ".request."
	err := b.Conn.UnlessDenied(ctx, `"`+prefix, func(ctx context.Context) (err error) {
		for some := range slices.Chunk(requests, atOnce) {
			messages := make([]*nats.Msg, len(some))
			for i, request := range some {
				messages[i] = &nats.Msg{Subject: prefix + request.Group + "." + request.Source, Data: request.Body}
			}
			for _, ack := range jsapi.PublishAll(ctx, b.Conn, messages) {
				err = cmp.Or(err, ack.Err)
			}
		}
		return err
	})
	if jsapi.Denied(err) {
		return providers.Errorf(providers.Auth, "a pool needs the worker's permission to publish to %s*.*: %w", prefix, err)
	}
	return err
}

func (b *broker) Results(ctx context.Context, keys []events.Key) (map[string]events.Result, error) {
	results := map[string]events.Result{}
	for some := range slices.Chunk(keys, atOnce) {
		queries := make([]jsapi.Query, len(some))
		for i, key := range some {
			// A false miss only means another look.
			queries[i] = jsapi.Query{LastFor: b.Namespace.ResultFilter(key), Unchecked: true}
		}
		found, err := jsapi.GetAll(ctx, b.Conn, b.Namespace.ResultsStream(), queries)
		if err != nil {
			return nil, err
		}
		for _, message := range found {
			if message == nil {
				continue
			}
			result, err := events.DecodeResult(message.Data)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", message.Subject, err)
			}
			results[result.ID] = result
		}
	}
	return results, nil
}
