package jsapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// replicaTries is how often a read is made whose replica is a moment behind, or silent.
	replicaTries = 3
	// NATS goes on picking a replica that is frozen or cut off for minutes. So each gets only replicaPatience to begin
	// its answer, and more when the leader was slow too.
	replicaPatience = 200 * time.Millisecond
)

// ErrUnproven means that no replica gave an answer that is known to be complete and as new as the leader's.
var ErrUnproven = errors.New("no replica vouched for its answer")

// LastOfEach returns the last message on each subject that the filters match, as the leader would have when the call
// began, in two calls however many filters there are. No subject in the stream may ever get a second message.
//
// Any replica may answer such a read, so it also asks for the leader's newest message. Replicas store in order:
// one that has that message has all before it.
func LastOfEach(ctx context.Context, nc Conn, stream, all string, filters []string) ([]*Message, error) {
	began := time.Now()
	witness, err := Newest(ctx, nc, stream, all)
	if err != nil || witness == nil {
		return nil, err
	}
	body, err := json.Marshal(struct {
		Filters []string `json:"multi_last"`
	}{append(slices.Clip(filters), witness.Subject)})
	if err != nil {
		return nil, err
	}
	patience := min(replicaPatience+4*time.Since(began), Timeout/replicaTries)
	for try := 1; try <= replicaTries; try++ {
		found, err := readBatch(ctx, nc, stream, body, 2*len(filters)+2, patience)
		if err != nil && (try == replicaTries || !errors.Is(err, nats.ErrTimeout)) {
			return nil, fmt.Errorf("read %s: %w", stream, err)
		}
		if slices.ContainsFunc(found, func(m *Message) bool { return m.Subject == witness.Subject && m.Time.Equal(witness.Time) }) {
			return found, nil
		}
	}
	return nil, ErrUnproven
}

// readBatch returns a direct read's messages, or none unless it got them all from the stream itself.
// A mirror answers on the same subject, and may have the newest message without those before it.
func readBatch(ctx context.Context, nc Conn, stream string, body []byte, most int, patience time.Duration) ([]*Message, error) {
	in, err := openInbox(nc.Conn, most)
	if err != nil {
		return nil, err
	}
	defer in.close()
	if err := nc.PublishRequest(nc.API("DIRECT.GET."+stream), in.prefix+"0", body); err != nil {
		return nil, err
	}

	ctx, silence, done := nc.watchSilence(ctx, patience)
	defer done()
	var found []*Message
	// Each message names the one before it, which shows any that was lost on the way.
	for previous := "0"; ; silence.Reset(Timeout) {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case reply := <-in.replies:
			header := reply.Header
			stored, err := time.Parse(time.RFC3339Nano, header.Get(jetstream.TimeStampHeaer))
			switch {
			case header.Get(jetstream.LastSequenceHeader) != previous:
				return nil, nil
			case header.Get("Status") == "204" && header.Get("Nats-Num-Pending") == "0":
				return found, nil
			case err != nil, header.Get(jetstream.StreamHeader) != stream:
				return nil, nil
			}
			previous = header.Get(jetstream.SequenceHeader)
			found = append(found, &Message{Subject: header.Get(jetstream.SubjectHeader), Data: reply.Data, Time: stored})
		}
	}
}
