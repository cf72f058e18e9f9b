package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/pkg/events"
)

// publisher stores the requests of all groups, as any NATS client would.
type publisher struct {
	js jetstream.JetStream
	// refusals counts the publishes that met a full stream.
	refusals, resends atomic.Int64
}

func (p *publisher) resend(ctx context.Context, group string, request events.Request) error {
	p.resends.Add(1)
	return p.send(ctx, group, request)
}

func (p *publisher) send(ctx context.Context, group string, request events.Request) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	return insist(ctx, fmt.Sprintf("publish %s to %s", request.ID, group), func(ctx context.Context) error {
		_, err := p.js.Publish(ctx, namespace.RequestSubject(group, request.Source), body)
		if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && strings.Contains(refusal.Description, "maximum messages") {
			p.refusals.Add(1)
		}
		return err
	})
}
