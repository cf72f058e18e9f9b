// Package jsapi makes the two JetStream calls that safety rests on, reads from the leader and conditional
// publishes, singly or many in one round trip. nats.go offers neither in that form.
package jsapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Timeout is how long a call waits for its next reply.
const Timeout = 3 * time.Second

const (
	codeUnavailable   jetstream.ErrorCode = 10008
	codeWriteInFlight jetstream.ErrorCode = 10164
)

var (
	// ErrMismatch means that a publish was refused because its expected sequence was wrong.
	ErrMismatch = errors.New("another write came first")
	// ErrInFlight means that a publish was refused because another is under way, which may yet fail.
	ErrInFlight = errors.New("another write is under way")
)

// Ack is the answer to one publish. Unless Err is ErrMismatch, ErrInFlight or a *jetstream.APIError,
// a failed publish may still land.
type Ack struct {
	Sequence uint64
	Err      error
}

// Publish stores one message.
func Publish(ctx context.Context, nc Conn, message *nats.Msg) (uint64, error) {
	ack := PublishAll(ctx, nc, []*nats.Msg{message})[0]
	return ack.Sequence, ack.Err
}

// PublishAll stores messages in order, in one round trip.
func PublishAll(ctx context.Context, nc Conn, messages []*nats.Msg) []Ack {
	began := time.Now()
	replies, err := exchange(ctx, nc, messages)
	acks := make([]Ack, len(messages))
	for i, reply := range replies {
		if reply == nil {
			acks[i].Err = err
		} else {
			acks[i] = parseAck(reply.Data, messages[i].Header.Get(jetstream.ExpectedLastSubjSeqHeader))
		}
	}
	if len(acks) > 0 {
		nc.noteOutcome(began, acks[0].Err == nil, acks[0].Err)
	}
	return acks
}

func parseAck(reply []byte, expected string) Ack {
	// The usual acknowledgement need not be parsed: {"stream":"NAME","seq":7}.
	if rest, usual := bytes.CutPrefix(reply, []byte(`{"stream":"`)); usual {
		_, rest, _ = bytes.Cut(rest, []byte(`"`))
		if digits, usual := bytes.CutPrefix(rest, []byte(`,"seq":`)); usual {
			if sequence, err := strconv.ParseUint(string(bytes.TrimSuffix(digits, []byte("}"))), 10, 64); err == nil && sequence > 0 {
				return Ack{Sequence: sequence}
			}
		}
	}
	var answer struct {
		Error    *jetstream.APIError `json:"error"`
		Sequence uint64              `json:"seq"`
	}
	switch err := json.Unmarshal(reply, &answer); {
	case err != nil:
		return Ack{Err: fmt.Errorf("read acknowledgement: %w", err)}
	case answer.Error == nil && answer.Sequence == 0:
		return Ack{Err: errors.New("the reply is no acknowledgement")}
	case answer.Error == nil:
		return Ack{Sequence: answer.Sequence}
	case expected == "0" && answer.Error.Description == "wrong last sequence: 0":
		// The server found what was expected only because its store failed to look.
		return Ack{Err: errors.New("the server could not read its store to guard the write")}
	case answer.Error.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence:
		return Ack{Err: ErrMismatch}
	case answer.Error.ErrorCode == codeWriteInFlight:
		return Ack{Err: ErrInFlight}
	}
	return Ack{Err: answer.Error}
}

// exchange sends every request before it reads a reply. With an error, the replies that did not come are nil.
func exchange(ctx context.Context, nc Conn, requests []*nats.Msg) ([]*nats.Msg, error) {
	replies := make([]*nats.Msg, len(requests))
	if len(requests) == 0 {
		return replies, nil
	}
	ctx, silence, done := nc.watchSilence(ctx, Timeout)
	defer done()
	explain := func(err error) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return nc.explainClosed(err)
	}

	if len(requests) == 1 {
		reply, err := nc.RequestMsgWithContext(ctx, requests[0])
		if err != nil {
			return replies, explain(err)
		}
		replies[0] = reply
		return replies, nil
	}

	in, err := openInbox(nc.Conn, 2*len(requests))
	if err != nil {
		return replies, err
	}
	defer in.close()
	for i, request := range requests {
		request.Reply = in.prefix + strconv.Itoa(i)
		if err := nc.PublishMsg(request); err != nil {
			return replies, err
		}
	}
	for missing := len(requests); missing > 0; {
		select {
		case <-ctx.Done():
			return replies, context.Cause(ctx)
		case reply := <-in.replies:
			if len(reply.Data) == 0 && reply.Header.Get("Status") == "503" {
				return replies, nats.ErrNoResponders
			}
			i, err := strconv.Atoi(reply.Subject[len(in.prefix):])
			if err == nil && i >= 0 && i < len(replies) && replies[i] == nil {
				replies[i] = reply
				missing--
				silence.Reset(Timeout)
			}
		}
	}
	return replies, nil
}
