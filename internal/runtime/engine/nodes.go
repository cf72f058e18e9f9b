package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/membership"
	"github.com/scaler/scaler/internal/broker/nodecall"
)

// hearNodes takes the calls of nodes from when a group first checks in, so that no other worker needs the permission.
func (s *session) hearNodes() error {
	needed := false
	for _, g := range s.accounts.Load().Config.Groups {
		needed = needed || g.Settings.CheckIn.URL != ""
	}
	if !needed || s.nodeCalls != nil || s.deaf.Load() {
		return nil
	}
	prefix := nodecall.Subject(s.Store.Namespace, "")
	calls, err := s.Store.Conn.Listen(prefix+"*", "", func(message *nats.Msg) {
		var call nodecall.Call
		// While its heartbeat is overdue, what this worker knows may be out of date.
		if json.Unmarshal(message.Data, &call) != nil || s.lease.Await(s.ctx) != nil {
			return
		}
		s.loops.NodeCall(strings.TrimPrefix(message.Subject, prefix), call, func(answer nodecall.Answer) {
			body, err := json.Marshal(answer)
			if err = errors.Join(err, message.Respond(body)); err != nil {
				s.Logger.Debug().Err(err).Msg("the answer to a node's call was lost")
			}
		})
	})
	if s.deafIfDenied(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("listen for check-ins: %w", err)
	}
	s.nodeCalls = calls
	context.AfterFunc(s.ctx, func() { _ = calls.Unsubscribe() })
	return nil
}

var errDeaf = errors.New("NATS has refused what check-ins need")

// deafIfDenied says once what is missing. No probe succeeds after that, so no silence counts.
func (s *session) deafIfDenied(err error) bool {
	if jsapi.Denied(err) && !s.deaf.Swap(true) {
		s.Logger.Error().Msgf("check-ins are off: let this NATS user subscribe to %s, publish to %s and reply (allow_responses), then restart the worker",
			nodecall.Subject(s.Store.Namespace, "*"), nodecall.ProbeSubject(s.Store.Namespace))
	}
	return jsapi.Denied(err)
}

func (b *broker) Probe(ctx context.Context, group string) error {
	if !b.s.lease.Sure() {
		return membership.ErrLapsed
	}
	if b.s.deaf.Load() {
		return errDeaf
	}
	ctx, cancel := context.WithTimeout(ctx, nodecall.ProbeTimeout)
	defer cancel()
	subject := nodecall.ProbeSubject(b.Namespace)
	err := b.Conn.UnlessDenied(ctx, subject, func(ctx context.Context) error {
		_, err := b.Conn.RequestWithContext(ctx, subject, []byte(group))
		return err
	})
	b.s.deafIfDenied(err)
	return err
}
