package jsapi

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/textproto"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Message is a stored message.
type Message struct {
	Subject   string    `json:"subject"`
	Sequence  uint64    `json:"seq"`
	RawHeader []byte    `json:"hdrs"`
	Data      []byte    `json:"data"`
	Time      time.Time `json:"time"`
}

// RequestedHeader has, on a result, the time at which its request was stored, in Unix nanoseconds.
const RequestedHeader = "Scaler-Requested"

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
	// Unchecked saves the calls that tell a miss from a failing store, where nothing rests on the difference.
	Unchecked bool `json:"-"`
}

// Get reads one message from the stream's leader, for which no mirror can answer. It returns nil only if there is none.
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
	if newest, err := Get(ctx, nc, stream, Query{LastFor: ">", Unchecked: true}); err != nil || newest != nil {
		return newest, err
	}
	return Get(ctx, nc, stream, Query{LastFor: all})
}

// GetAll is Get for many queries at once.
func GetAll(ctx context.Context, nc Conn, stream string, queries []Query) ([]*Message, error) {
	found, err := askLeader(ctx, nc, stream, queries)
	if err == nil {
		err = checkMisses(ctx, nc, stream, queries, found)
	}
	if err != nil {
		return nil, err
	}
	return found, nil
}

func askLeader(ctx context.Context, nc Conn, stream string, queries []Query) ([]*Message, error) {
	began := time.Now()
	replies, err := call(ctx, nc, nc.API("STREAM.MSG.GET."+stream), queries)
	found := make([]*Message, len(queries))
	for i := 0; i < len(replies) && err == nil; i++ {
		found[i], err = parseMessage(replies[i].Data)
	}
	if nc.noteOutcome(began, false, err); err != nil {
		return nil, fmt.Errorf("read %s: %w", stream, err)
	}
	return found, nil
}

func parseMessage(reply []byte) (*Message, error) {
	// Most lookups miss, and a miss need not be parsed. Stored data is base64, so it cannot hold this text.
	if bytes.Contains(reply, []byte(`"err_code":10037,`)) {
		return nil, nil
	}
	var answer struct {
		Error   *jetstream.APIError `json:"error"`
		Message *Message            `json:"message"`
	}
	switch err := json.Unmarshal(reply, &answer); {
	case err != nil:
		return nil, err
	case answer.Error != nil && answer.Error.ErrorCode == jetstream.JSErrCodeMessageNotFound:
	case answer.Error != nil:
		return nil, answer.Error
	case answer.Message == nil:
		return nil, errors.New("the reply holds no message")
	}
	return answer.Message, nil
}

// call sends each body to one subject of the API, in one round trip.
func call[Body Query | indexQuery | jetstream.StreamPurgeRequest](ctx context.Context, nc Conn, subject string, bodies []Body) ([]*nats.Msg, error) {
	requests := make([]*nats.Msg, len(bodies))
	for i, body := range bodies {
		data, err := json.Marshal(body)
		if err != nil {
			return nil, err
		}
		requests[i] = &nats.Msg{Subject: subject, Data: data}
	}
	return exchange(ctx, nc, requests)
}
