package idempotency

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/pkg/events"
)

const omittedRequest = `"left out to fit the server's max_payload"`

// message encodes a result so that the server takes it. One that it refused would hold up all of its group's later ones.
func (s *Store) message(entry Entry) (*nats.Msg, error) {
	message := &nats.Msg{
		Subject: s.namespace.ResultSubject(entry.Key, entry.Result.Outcome),
		Header: nats.Header{
			"Content-Type":                          {events.ContentType},
			jetstream.ExpectedLastSubjSeqHeader:     {"0"},
			jetstream.ExpectedLastSubjSeqSubjHeader: {s.namespace.ResultFilter(entry.Key)},
		},
	}
	if !entry.Requested.IsZero() {
		message.Header.Set(jsapi.RequestedHeader, strconv.FormatInt(entry.Requested.UnixNano(), 10))
	}
	for {
		var err error
		if message.Data, err = entry.Result.Encode(); err != nil {
			return nil, err
		}
		if err = s.conn.CheckSize(message); err == nil {
			return message, nil
		}
		if !shorten(&entry, int(s.conn.MaxPayload())) {
			return nil, fmt.Errorf("store the result of %s: %w", entry.Key, err)
		}
	}
}

// shorten takes from a result what its sender can best do without, and reports whether there was any such thing.
func shorten(entry *Entry, limit int) bool {
	r := &entry.Result
	listed := max(len(r.Added), len(r.Removed), len(r.Nodes))
	switch {
	case len(r.Request) > len(omittedRequest) && (len(r.Request) > limit/4 || listed == 0):
		r.Request = json.RawMessage(omittedRequest)
	case listed > 0:
		keep := min(listed, events.MaxListedNodes) * 3 / 4
		for _, nodes := range []*[]events.Node{&r.Added, &r.Removed, &r.Nodes} {
			*nodes = (*nodes)[:min(len(*nodes), keep)]
		}
	case r.Message != "":
		r.Message = strings.ToValidUTF8(r.Message[:len(r.Message)/2], "")
	case len(r.ID)+len(r.Source) > len(entry.Key.ID)+len(entry.Key.Source):
		// Escaped, the longest are many times as long as the subject has them.
		r.ID, r.Source = entry.Key.ID, entry.Key.Source
	default:
		return false
	}
	return true
}
