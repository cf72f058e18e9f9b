package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/nodecall"
	"github.com/scaler/scaler/pkg/events"
)

const (
	// answerTimeout is what a worker has beyond the time for which it may hold a call.
	answerTimeout = 2 * time.Second
	probeQueue    = "gateways"
	// complaintGap is the least time between two lines about bootstrap responders.
	complaintGap = 10 * time.Second
)

var errOff = errors.New("NATS has refused this before")

// relay is the NATS side of the node routes.
type relay struct {
	conn      jsapi.Conn
	namespace events.Namespace
	log       zerolog.Logger
	sparing   zerolog.Logger
	groups    *nodeGroups

	// What NATS has refused is not tried again, since each try would be logged at both ends.
	off           atomic.Bool
	deniedFetches sync.Map
}

func newRelay(options Options, groups *nodeGroups) *relay {
	return &relay{
		conn: options.Conn, namespace: options.Namespace, groups: groups,
		log: options.Log, sparing: options.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: complaintGap}),
	}
}

// pass takes a call to the worker that has the group.
func (r *relay) pass(ctx context.Context, group string, call nodecall.Call) (answer nodecall.Answer, err error) {
	if !r.conn.IsConnected() {
		return answer, nats.ErrDisconnected
	}
	if !r.groups.has(group) {
		if err := r.groups.confirm(ctx, group); err != nil {
			return answer, err
		}
	}
	if r.off.Load() {
		return answer, errOff
	}
	message, err := r.send(ctx, nodecall.Subject(r.namespace, group), call)
	if err != nil {
		r.offIfDenied(err)
		// The group may have stopped checking in.
		return answer, cmp.Or(r.groups.confirm(ctx, group), err)
	}
	err = json.Unmarshal(message.Data, &answer)
	return answer, err
}

func (r *relay) send(ctx context.Context, subject string, call nodecall.Call) (*nats.Msg, error) {
	body, err := json.Marshal(call)
	if err != nil {
		return nil, err
	}
	held := call.Wait
	if call.Kind == nodecall.Done {
		held = nodecall.MaxWait
	}
	ctx, cancel := context.WithTimeout(ctx, held+answerTimeout)
	defer cancel()
	if call.Wait > 0 {
		// It follows one that was answered, and thousands of these should not each watch for a refusal.
		return r.conn.RequestWithContext(ctx, subject, body)
	}
	return r.request(ctx, subject, body)
}

func (r *relay) request(ctx context.Context, subject string, body []byte) (message *nats.Msg, err error) {
	err = r.conn.UnlessDenied(ctx, `"`+subject+`"`, func(ctx context.Context) (err error) {
		message, err = r.conn.RequestWithContext(ctx, subject, body)
		return err
	})
	return message, err
}

func (r *relay) offIfDenied(err error) {
	if jsapi.Denied(err) && !r.off.Swap(true) {
		r.log.Error().Msgf("check-ins are off: let this NATS user publish to %s, subscribe to %s and reply (allow_responses), then restart the gateway",
			nodecall.Subject(r.namespace, "*"), nodecall.ProbeSubject(r.namespace))
	}
}

// fetch asks a source for a node's secret. No part of a reply is logged, since even an error may quote one.
func (r *relay) fetch(ctx context.Context, subject string, question []byte) (secret []byte, given bool) {
	if _, denied := r.deniedFetches.Load(subject); denied {
		return nil, false
	}
	bounded, cancel := context.WithTimeout(ctx, nodecall.BootstrapTimeout)
	defer cancel()
	message, err := r.request(bounded, subject, question)
	switch {
	case jsapi.Denied(err):
		if _, said := r.deniedFetches.LoadOrStore(subject, true); !said {
			r.log.Error().Msgf("bootstrap is off: let this NATS user publish to %s, then restart the gateway", subject)
		}
	case ctx.Err() != nil:
	case err != nil:
		r.sparing.Warn().Err(err).Str("subject", subject).Msg("nobody answered a node's bootstrap request")
	case message.Header.Get(nodecall.ErrorCodeHeader) == nodecall.CodeTooLarge:
		r.sparing.Warn().Str("subject", subject).Msg("a node's bootstrap data is too large: raise max_payload for the responder's account")
	case message.Header.Get(nodecall.ErrorHeader) != "" || message.Header.Get(nodecall.ErrorCodeHeader) != "":
		r.sparing.Warn().Str("subject", subject).Msg("the bootstrap responder reported an error")
	default:
		return message.Data, true
	}
	return nil, false
}

// answerProbes tells workers, until ctx ends, that their nodes' calls get through. It needs no permission before a
// group checks in.
func (r *relay) answerProbes(ctx context.Context) {
	if !r.groups.awaitSome(ctx) {
		return
	}
	probes, err := r.conn.Listen(nodecall.ProbeSubject(r.namespace), probeQueue, func(probe *nats.Msg) {
		go func() {
			group := string(probe.Data)
			_, err := r.pass(ctx, group, nodecall.Call{Kind: nodecall.CheckIn})
			// A node that this gateway has not met yet may be among the calls that a flood crowds out.
			if err == nil && r.groups.allPassed(group) && ctx.Err() == nil {
				_ = probe.Respond(nil)
			}
		}()
	})
	if err != nil {
		r.offIfDenied(err)
		return
	}
	<-ctx.Done()
	_ = probes.Unsubscribe()
}
