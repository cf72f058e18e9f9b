package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/broker/membership"
	"github.com/scaler/scaler/internal/broker/nodecall"
)

// hearNodes takes the calls of nodes from when a group first checks in, so that no other worker needs the permission.
func (s *session) hearNodes() error {
	needed := false
	for _, g := range s.accounts.Load().Config.Groups {
		needed = needed || g.Settings.CheckIn.URL != ""
	}
	if !needed || s.nodeCalls != nil {
		return nil
	}
	prefix := nodecall.Subject(s.Store.Namespace, "")
	calls, err := s.Store.Conn.Subscribe(prefix+"*", func(message *nats.Msg) {
		var call nodecall.Call
		// Once the lease has run out, what this worker knows may be out of date.
		if json.Unmarshal(message.Data, &call) != nil || !s.lease.Valid() {
			return
		}
		s.loops.NodeCall(strings.TrimPrefix(message.Subject, prefix), call, func(answer nodecall.Answer) {
			body, err := json.Marshal(answer)
			if err = errors.Join(err, message.Respond(body)); err != nil {
				s.Logger.Debug().Err(err).Msg("the answer to a node's call was lost")
			}
		})
	})
	if err != nil {
		return fmt.Errorf("listen for check-ins: %w", err)
	}
	s.nodeCalls = calls
	context.AfterFunc(s.ctx, func() { _ = calls.Unsubscribe() })
	return nil
}

func (b *broker) Probe(ctx context.Context, group string) error {
	if !b.s.lease.Valid() {
		return membership.ErrLapsed
	}
	ctx, cancel := context.WithTimeout(ctx, nodecall.ProbeTimeout)
	defer cancel()
	_, err := b.Conn.RequestWithContext(ctx, nodecall.ProbeSubject(b.Namespace), []byte(group))
	return err
}
