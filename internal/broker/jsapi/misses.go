package jsapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrUnreadable means that a stream lists a message and yet answers that it has none.
var ErrUnreadable = errors.New("the stream holds a message that its server cannot read; check that server's disk")

// checkMisses tells a miss from a failure of the server's store, which gets the same answer. The witness is the
// stream's index of subjects, which is in memory. It fills in what was stored in the meantime.
func checkMisses(ctx context.Context, nc Conn, stream string, queries []Query, found []*Message) error {
	var missed []int
	for i, query := range queries {
		if found[i] == nil && !query.Unchecked {
			missed = append(missed, i)
		}
	}
	suspect, err := listed(ctx, nc, stream, queries, missed)
	if err != nil || len(suspect) == 0 {
		return err
	}
	again := make([]Query, len(suspect))
	for n, i := range suspect {
		again[n] = queries[i]
	}
	late, err := askLeader(ctx, nc, stream, again)
	if err != nil {
		return err
	}
	if slices.Contains(late, nil) {
		return fmt.Errorf("read %s: %w", stream, ErrUnreadable)
	}
	for n, i := range suspect {
		found[i] = late[n]
	}
	return nil
}

// listed returns those of the missed queries for which the stream is known to have a message.
func listed(ctx context.Context, nc Conn, stream string, queries []Query, missed []int) (suspect []int, err error) {
	var (
		asked     []int
		questions []indexQuery
	)
	for _, i := range missed {
		query := queries[i]
		if query.NextFor == "" {
			asked, questions = append(asked, i), append(questions, indexQuery{Filter: query.LastFor, Offset: math.MaxInt32})
			continue
		}
		// The index has no sequences, but there is a next message only if the last one is that far on.
		var last *Message
		if query.NextFor == ">" {
			last, err = Newest(ctx, nc, stream, "*.>")
		} else {
			last, err = Get(ctx, nc, stream, Query{LastFor: query.NextFor})
		}
		if err != nil {
			return nil, err
		}
		if last != nil && last.Sequence >= query.Sequence && !spellsWildcard(last.Subject) {
			suspect = append(suspect, i)
		}
	}
	answers, err := askIndex(ctx, nc, stream, questions)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", stream, err)
	}
	for n, answer := range answers {
		if answer.Subjects > 0 || answer.holds(queries[asked[n]].Sequence) {
			suspect = append(suspect, asked[n])
		}
	}
	return suspect, nil
}

// spellsWildcard is true of a subject that the server's search for a next message may pass over, though its index matches it.
func spellsWildcard(subject string) bool {
	return slices.ContainsFunc(strings.Split(subject, "."), func(token string) bool { return token == "*" || token == ">" })
}

// indexQuery asks for a stream's description. An offset past the end has the subjects counted and not listed.
type indexQuery struct {
	Filter string `json:"subjects_filter,omitempty"`
	Offset int    `json:"offset"`
}

type indexAnswer struct {
	Error    *jetstream.APIError    `json:"error"`
	Subjects int                    `json:"total"`
	Cluster  *jetstream.ClusterInfo `json:"cluster"`
	State    struct {
		Messages uint64 `json:"messages"`
		First    uint64 `json:"first_seq"`
		Last     uint64 `json:"last_seq"`
		// Counts has the messages of each subject that was listed.
		Counts map[string]uint64 `json:"subjects"`
	} `json:"state"`
}

// holds is false for every sequence of a stream that has gaps, since the answer does not say where they are.
func (a indexAnswer) holds(sequence uint64) bool {
	return a.State.Messages > 0 && a.State.Messages == a.State.Last-a.State.First+1 && a.State.First <= sequence && sequence <= a.State.Last
}

// Subjects lists those of a stream that match a filter. The list is not whole if the user may not describe the stream,
// if one answer cannot hold it, or if there is no leader: any replica then answers from what it has.
func Subjects(ctx context.Context, nc Conn, stream, filter string) (subjects []string, whole bool, err error) {
	answers, err := askIndex(ctx, nc, stream, []indexQuery{{Filter: filter}})
	if len(answers) == 0 {
		return nil, false, err
	}
	answer := answers[0]
	subjects = slices.Collect(maps.Keys(answer.State.Counts))
	return subjects, len(subjects) == answer.Subjects && (answer.Cluster == nil || answer.Cluster.Leader != ""), nil
}

// askIndex has no answers for a user who may not describe the stream. NATS refuses that user once.
func askIndex(ctx context.Context, nc Conn, stream string, questions []indexQuery) ([]indexAnswer, error) {
	if len(questions) == 0 {
		return nil, nil
	}
	subject, permitted := nc.API("STREAM.INFO."+stream), &nc.notes().permitted
	allowed, tried := permitted.Load(subject)
	if allowed == false {
		return nil, nil
	}
	var replies []*nats.Msg
	err := nc.UnlessDenied(ctx, subject, func(ctx context.Context) (err error) {
		if !tried && len(questions) > 1 {
			if _, err := call(ctx, nc, subject, questions[:1]); err != nil {
				return err
			}
		}
		replies, err = call(ctx, nc, subject, questions)
		return err
	})
	switch {
	case Denied(err):
		permitted.Store(subject, false)
		return nil, nil
	case errors.Is(err, nats.ErrNoResponders):
		// The user's account does not import the call.
		return nil, nil
	case err != nil:
		return nil, err
	case !tried:
		permitted.Store(subject, true)
	}
	answers := make([]indexAnswer, len(replies))
	for i, reply := range replies {
		if err := json.Unmarshal(reply.Data, &answers[i]); err != nil {
			return nil, err
		}
		if answers[i].Error != nil {
			return nil, answers[i].Error
		}
	}
	return answers, nil
}
