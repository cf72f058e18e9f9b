package store

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/idempotency"
)

const generationsKey = "scaler.generations"

// Generations are the creation times that the requests stream has had, the present one last. A restore gives the stream
// a new one but keeps its metadata, where they are listed, so a request that names no id keeps the one it was given.
//
// A server may also report another time for the same stream, after a restart or a change of leader. Such a time is
// listed first, where it names no request.
type Generations []time.Time

// Present identifies the generation that new requests belong to.
func (g Generations) Present() int64 { return g[len(g)-1].UnixNano() }

// at is the generation in which a message was stored.
func (g Generations) at(stored time.Time) time.Time {
	for _, created := range slices.Backward(g) {
		if !created.After(stored) {
			return created
		}
	}
	return g[0]
}

func (g Generations) String() string {
	fields := make([]string, len(g))
	for i, created := range g {
		fields[i] = strconv.FormatInt(created.UnixNano(), 10)
	}
	return strings.Join(fields, " ")
}

func listedGenerations(info *jetstream.StreamInfo) (listed Generations) {
	for field := range strings.FieldsSeq(info.Config.Metadata[generationsKey]) {
		if nanos, err := strconv.ParseInt(field, 10, 64); err == nil {
			listed = append(listed, time.Unix(0, nanos))
		}
	}
	return listed
}

// GenerationsOf works them out from a description of the stream.
func (s *Store) GenerationsOf(ctx context.Context, info *jetstream.StreamInfo) (Generations, error) {
	listed := listedGenerations(info)
	created := time.Unix(0, info.Created.UnixNano())
	if slices.ContainsFunc(listed, created.Equal) {
		return listed, nil
	}
	if len(listed) == 0 {
		return Generations{created}, nil
	}
	same, err := s.answeredSince(ctx, info, listed)
	if same || created.UnixNano() < listed.Present() {
		return slices.Concat(Generations{created}, listed), nil
	}
	return slices.Concat(listed, Generations{created}), err
}

// answeredSince reports whether the newest result answers a request that the stream has stored since it says it was
// created. A worker lists a new generation before it answers anything in it, so an unlisted time is then no new one.
// Otherwise it may be, and to list it as one renames no request that has a result.
func (s *Store) answeredSince(ctx context.Context, info *jetstream.StreamInfo, listed Generations) (bool, error) {
	if info.State.Msgs == 0 {
		return false, nil
	}
	newest, err := jsapi.Newest(ctx, s.Conn, s.Namespace.ResultsStream(), string(s.Namespace)+".result.>")
	if newest == nil {
		return false, err
	}
	result, err := events.DecodeResult(newest.Data)
	if err != nil {
		return false, nil //nolint:nilerr // A result of a newer release is no evidence.
	}
	found, err := s.RequestsAt(ctx, max(result.Sequence, 1))
	if len(found) == 0 {
		return false, err
	}
	// A new stream may have a twin of the request at its sequence, stored before the result was. Only the request's own
	// time tells them apart, and the results of older releases lack it.
	request := found[0]
	timely := request.Time.Before(newest.Time)
	if requested := newest.Header().Get(jsapi.RequestedHeader); requested != "" {
		timely = requested == strconv.FormatInt(request.Time.UnixNano(), 10)
	}
	return timely && !request.Time.Before(info.Created) &&
		idempotency.FingerprintOf(s.Decode(request, listed)) == result.Fingerprint, nil
}

// noteGenerations lists them in the stream's metadata, if that lacks any.
func (u *upkeep) noteGenerations(ctx context.Context, info *jetstream.StreamInfo) (err error) {
	if u.found.Generations, err = u.GenerationsOf(ctx, info); err != nil {
		return err
	}
	listed := listedGenerations(info)
	if u.found.Requests = info; len(listed) == len(u.found.Generations) {
		return nil
	}
	// Another worker may have listed the time since this description, and answered a request.
	if again, err := u.Info(ctx, info.Config.Name); err != nil {
		return err
	} else if !maps.Equal(again.Config.Metadata, info.Config.Metadata) {
		return u.noteGenerations(ctx, again)
	}
	config := info.Config
	config.Metadata = map[string]string{}
	maps.Copy(config.Metadata, info.Config.Metadata)
	repairs := u.found.Repairs
	u.found.Requests, err = u.repair(ctx, info, &config, []change{{
		setting: "metadata: " + generationsKey + "=" + u.found.Generations.String(),
		vital:   len(listed) > 0 && listed.Present() != u.found.Generations.Present(),
		apply:   func() { config.Metadata[generationsKey] = u.found.Generations.String() },
	}})
	// This is routine, and no repair to tell of.
	u.found.Repairs = repairs
	return err
}
