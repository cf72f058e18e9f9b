package store

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/scaler/scaler/internal/broker/jsapi"
)

const (
	// maxBatchBytes ends a read of a group's requests early.
	maxBatchBytes = 4 << 20
	// Each get says where the next must begin. So a backlog is cut into stretches that are read side by side, once a
	// sample has shown how far apart its requests lie.
	sampleSize, stretches = 8, 16
)

// stretch is the sequences of one filter that are still to be read, from next to last.
type stretch struct {
	filter     string
	next, last uint64
}

// Requests reads a group's next requests after a sequence from the leader, in order and with none left out.
// It returns limit, or fewer if they are large or if there were no more when it began. The group is as its subject spells it.
//
// It uses single gets, because a batched get holds a lock that stalls every publisher.
func (s *Store) Requests(ctx context.Context, group string, after uint64, limit int) (requests []Request, err error) {
	unread, err := s.unread(ctx, group, after)
	var found []*jsapi.Message
	for from, size := after+1, 0; err == nil && len(requests) < limit && size < maxBatchBytes && len(cut(unread, from, math.MaxUint64)) > 0; {
		parts, end, enough := cut(unread, from, math.MaxUint64), uint64(math.MaxUint64), min(sampleSize, limit-len(requests))
		if n, want := len(found), limit-len(requests); n >= sampleSize && want >= stretches {
			want = min(want, 1+(maxBatchBytes-size)/(1+size/(1+len(requests))))
			span := (found[n-1].Sequence-found[0].Sequence)*uint64(want)/uint64(n-1)/stretches + 1
			// A stretch that is denser than the sample takes longer, and those after it are of no use without it.
			parts, end, enough = nil, from+stretches*span, 2*want
			for start := from; start < end; start += span {
				parts = append(parts, cut(unread, start, start+span-1)...)
			}
		}
		found, from, err = s.walk(ctx, parts, enough)
		from = min(from, end)
		for _, message := range found {
			// A malformed group may spell a wildcard, and its filters then match other groups too.
			if _, spelled := s.Namespace.GroupOf(message.Subject); spelled == group && len(requests) < limit {
				requests, size = append(requests, asRequest(message)), size+len(message.Data)
			}
		}
	}
	if err != nil {
		return nil, err
	}
	return requests, nil
}

// unread finds where each of a group's filters ends. That is a look at an index, where a search for a next message that
// is not there would pass over every other group's.
func (s *Store) unread(ctx context.Context, group string, after uint64) (unread []stretch, err error) {
	stream, subject := s.Namespace.RequestsStream(), string(s.Namespace)+".request."+searchable(group)
	queries := []jsapi.Query{{LastFor: subject}}
	if !strings.Contains(group, ".") && group != ">" {
		queries = append(queries, jsapi.Query{LastFor: subject + ".*"})
	}
	// The filters are read at different moments, so "no more" from one holds only up to where the stream ended
	// before it was asked. Anything later waits for the next call.
	end, err := jsapi.Newest(ctx, s.Conn, stream, s.AllRequests())
	if err != nil || end == nil || end.Sequence <= after {
		return nil, err
	}
	lasts, err := jsapi.GetAll(ctx, s.Conn, stream, queries)
	for i, last := range lasts {
		if last != nil {
			unread = append(unread, stretch{filter: queries[i].LastFor, last: min(last.Sequence, end.Sequence)})
		}
	}
	return unread, err
}

// cut returns the parts of stretches from one sequence to another.
func cut(whole []stretch, from, to uint64) (parts []stretch) {
	for _, s := range whole {
		if from <= min(s.last, to) {
			parts = append(parts, stretch{s.filter, from, min(s.last, to)})
		}
	}
	return parts
}

// walk reads a message of each stretch at a time, until it has enough. It returns, in order, all that they have before
// a sequence, which is the largest there is if they were read to their ends.
func (s *Store) walk(ctx context.Context, open []stretch, enough int) (found []*jsapi.Message, before uint64, err error) {
	for size := 0; len(open) > 0 && len(found) < enough && size < maxBatchBytes; {
		queries := make([]jsapi.Query, len(open))
		for i, part := range open {
			queries[i] = jsapi.Query{Sequence: part.next, NextFor: part.filter}
		}
		messages, err := jsapi.GetAll(ctx, s.Conn, s.Namespace.RequestsStream(), queries)
		if err != nil {
			return nil, 0, err
		}
		for i, message := range messages {
			if open[i].next = open[i].last + 1; message != nil && message.Sequence <= open[i].last {
				found, size, open[i].next = append(found, message), size+len(message.Data), message.Sequence+1
			}
		}
		open = slices.DeleteFunc(open, func(part stretch) bool { return part.next > part.last })
	}
	before = math.MaxUint64
	for _, part := range open {
		before = min(before, part.next)
	}
	found = slices.DeleteFunc(found, func(m *jsapi.Message) bool { return m.Sequence >= before })
	slices.SortFunc(found, func(a, b *jsapi.Message) int { return cmp.Compare(a.Sequence, b.Sequence) })
	return found, before, nil
}

// searchable puts a wildcard for each token whose bytes may have been replaced.
func searchable(group string) string {
	tokens := strings.Split(group, ".")
	for i, token := range tokens {
		if strings.ContainsRune(token, utf8.RuneError) {
			tokens[i] = "*"
		}
	}
	return strings.Join(tokens, ".")
}
