// Package jsapi makes the two JetStream calls that safety rests on, reads from the leader and conditional
// publishes, singly or many in one round trip. nats.go offers neither in that form.
package jsapi

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/textproto"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Timeout is how long a call waits for its next reply.
const Timeout = 3 * time.Second

const codeWriteInFlight jetstream.ErrorCode = 10164

var (
	// ErrMismatch means that a publish was refused because its expected sequence was wrong.
	ErrMismatch = errors.New("another write came first")
	// ErrInFlight means that a publish was refused because another is under way, which may yet fail.
	ErrInFlight = errors.New("another write is under way")
)

// AtLeast reports whether a server's version can be read and is major.minor or later.
func AtLeast(version string, major, minor int) bool {
	var hasMajor, hasMinor int
	_, err := fmt.Sscanf(version, "%d.%d", &hasMajor, &hasMinor)
	return err == nil && (hasMajor > major || (hasMajor == major && hasMinor >= minor))
}

// Message is a stored message.
type Message struct {
	Subject   string    `json:"subject"`
	Sequence  uint64    `json:"seq"`
	RawHeader []byte    `json:"hdrs"`
	Data      []byte    `json:"data"`
	Time      time.Time `json:"time"`
}

// Header parses the message's headers. Those that cannot be read count as absent.
func (m *Message) Header() nats.Header {
	if len(m.RawHeader) == 0 {
		return nil
	}
	if header, err := nats.DecodeHeadersMsg(m.RawHeader); err == nil {
		return header
	}
	reader := textproto.NewReader(bufio.NewReader(bytes.NewReader(m.RawHeader)))
	_, _ = reader.ReadLine()
	header, _ := reader.ReadMIMEHeader()
	return nats.Header(header)
}

// Query picks one message: that at Sequence, the last on LastFor, or the first on NextFor from Sequence on.
type Query struct {
	Sequence uint64 `json:"seq,omitempty"`
	LastFor  string `json:"last_by_subj,omitempty"`
	NextFor  string `json:"next_by_subj,omitempty"`
}

// Get reads one message from the stream's leader. It returns nil only if the leader says that there is none.
func Get(ctx context.Context, nc Conn, stream string, query Query) (*Message, error) {
	found, err := GetAll(ctx, nc, stream, []Query{query})
	if err != nil {
		return nil, err
	}
	return found[0], nil
}

// Newest reads a stream's newest message from its leader, or nil if it is empty. All is a filter that matches every subject.
func Newest(ctx context.Context, nc Conn, stream, all string) (*Message, error) {
	// Only ">" spares the server a walk over every subject, but it finds nothing if the last message was deleted.
	if newest, err := Get(ctx, nc, stream, Query{LastFor: ">"}); err != nil || newest != nil {
		return newest, err
	}
	return Get(ctx, nc, stream, Query{LastFor: all})
}

// GetAll is Get for many queries in one round trip.
func GetAll(ctx context.Context, nc Conn, stream string, queries []Query) ([]*Message, error) {
	subject := nc.API("STREAM.MSG.GET." + stream)
	requests := make([]*nats.Msg, len(queries))
	for i, query := range queries {
		body, err := json.Marshal(query)
		if err != nil {
			return nil, err
		}
		requests[i] = &nats.Msg{Subject: subject, Data: body}
	}
	replies, err := exchange(ctx, nc, requests)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", stream, err)
	}
	found := make([]*Message, len(queries))
	for i, reply := range replies {
		// Most lookups miss, and a miss need not be parsed. Stored data is base64, so it cannot hold this text.
		if bytes.Contains(reply, []byte(`"err_code":10037,`)) {
			continue
		}
		var answer struct {
			Error   *jetstream.APIError `json:"error"`
			Message *Message            `json:"message"`
		}
		switch err := json.Unmarshal(reply, &answer); {
		case err != nil:
			return nil, fmt.Errorf("read %s: %w", stream, err)
		case answer.Error != nil && answer.Error.ErrorCode == jetstream.JSErrCodeMessageNotFound:
		case answer.Error != nil:
			return nil, fmt.Errorf("read %s: %w", stream, answer.Error)
		case answer.Message == nil:
			return nil, fmt.Errorf("read %s: the reply holds no message", stream)
		}
		found[i] = answer.Message
	}
	return found, nil
}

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
	replies, err := exchange(ctx, nc, messages)
	acks := make([]Ack, len(messages))
	for i, reply := range replies {
		if reply == nil {
			acks[i].Err = err
		} else {
			acks[i] = parseAck(reply)
		}
	}
	return acks
}

func parseAck(reply []byte) Ack {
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
	case answer.Error.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence:
		return Ack{Err: ErrMismatch}
	case answer.Error.ErrorCode == codeWriteInFlight:
		return Ack{Err: ErrInFlight}
	}
	return Ack{Err: answer.Error}
}

// exchange sends every request before it reads a reply. With an error, the replies that did not come are nil.
func exchange(ctx context.Context, nc Conn, requests []*nats.Msg) ([][]byte, error) {
	replies := make([][]byte, len(requests))
	if len(requests) == 0 {
		return replies, nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(Timeout, func() { cancel(nats.ErrTimeout) })
	defer silence.Stop()
	explain := func(err error) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return err
	}

	if len(requests) == 1 {
		reply, err := nc.RequestMsgWithContext(ctx, requests[0])
		if err != nil {
			return replies, explain(err)
		}
		replies[0] = reply.Data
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
			if len(reply.Data) == 0 {
				return replies, nats.ErrNoResponders
			}
			i, err := strconv.Atoi(reply.Subject[len(in.prefix):])
			if err == nil && i >= 0 && i < len(replies) && replies[i] == nil {
				replies[i] = reply.Data
				missing--
				silence.Reset(Timeout)
			}
		}
	}
	return replies, nil
}
