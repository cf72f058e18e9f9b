package jsapi

import (
	"context"
	"encoding/json"

	"github.com/nats-io/nats.go/jetstream"
)

// Purge deletes a stream's messages on the subjects that match a filter, up to a sequence, or all of them if that is zero.
// It takes one round trip where the client library takes two.
func Purge(ctx context.Context, nc Conn, stream, filter string, before uint64) error {
	subject := nc.API("STREAM.PURGE." + stream)
	return nc.UnlessDenied(ctx, subject, func(ctx context.Context) error {
		replies, err := call(ctx, nc, subject, []jetstream.StreamPurgeRequest{{Subject: filter, Sequence: before}})
		if err != nil {
			return err
		}
		var answer struct{ Error *jetstream.APIError }
		if err := json.Unmarshal(replies[0].Data, &answer); err != nil || answer.Error == nil {
			return err
		}
		return answer.Error
	})
}
