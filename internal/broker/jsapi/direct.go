package jsapi

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrMirrored means that only a mirror answered.
var ErrMirrored = errors.New("a mirror answers in a stream's place")

// Direct reads the last message that matches a filter, several times at once, from whichever replicas or mirrors
// NATS picks. The filter is part of the call's subject, so that permissions can confine a user to some subjects.
//
// It returns only what the stream itself gave, since a mirror may keep what the stream has dropped, or rename
// subjects. Nil is a miss, and NATS does not say whose.
func Direct(ctx context.Context, nc Conn, stream, filter string, times int) (*Message, error) {
	requests := make([]*nats.Msg, times)
	for i := range requests {
		requests[i] = &nats.Msg{Subject: nc.API("DIRECT.GET." + stream + "." + filter)}
	}
	replies, err := exchange(ctx, nc, requests)
	missed, mirror := false, ""
	for _, reply := range replies {
		if reply == nil {
			continue
		}
		switch status, from := reply.Header.Get("Status"), reply.Header.Get(jetstream.StreamHeader); {
		case status == "404":
			missed = true
		case status != "":
			err = fmt.Errorf("read %s: %s %s", stream, status, reply.Header.Get("Description"))
		case from != stream:
			mirror = from
		default:
			return &Message{Data: reply.Data}, nil
		}
	}
	if err == nil && !missed {
		err = fmt.Errorf("%w: %s, for %s", ErrMirrored, mirror, stream)
	}
	return nil, err
}
