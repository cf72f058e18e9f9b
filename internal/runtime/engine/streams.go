package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/runtime/feed"
)

const (
	streamCheckInterval = 10 * time.Second
	ensureTimeout       = 10 * time.Second
)

var errNewState = errors.New("the stream of records was purged, deleted or replaced")

// ensureStreams logs each repair, and each piece of advice when it first applies.
func (e *Engine) ensureStreams(ctx context.Context) (store.Streams, error) {
	ctx, cancel := context.WithTimeout(ctx, ensureTimeout)
	defer cancel()
	streams, err := e.Store.EnsureStreams(ctx, e.Streams)
	for _, repair := range streams.Repairs {
		e.Logger.Warn().Str("detail", repair).Msg("changed a stream's settings")
	}
	if err != nil {
		return streams, err
	}
	e.Telemetry.Streams(streams)
	if names := streams.Unreplicated(); len(names) > 0 {
		streams.Advice = append(streams.Advice, fmt.Sprint(
			"streams have one replica on a cluster, and are lost with their server; start a worker with --replicas 3: ", names))
	}
	given := e.advised.Swap(&streams.Advice)
	for _, advice := range streams.Advice {
		if given == nil || !slices.Contains(*given, advice) {
			e.Logger.Warn().Msg(advice)
		}
	}
	return streams, nil
}

// keepStreams makes again any stream that somebody deletes, and repairs any that somebody changes.
func (s *session) keepStreams() error {
	ticker := time.NewTicker(streamCheckInterval)
	defer ticker.Stop()
	for {
		select {
		case <-s.ctx.Done():
			return s.ctx.Err()
		case <-ticker.C:
		}
		s.checkStreams()
	}
}

func (s *session) checkStreams() {
	streams, err := s.ensureStreams(s.ctx)
	listed := false
	if err == nil {
		listed, err = s.lease.Listed(s.ctx)
	}
	switch {
	case errors.Is(err, context.Canceled):
	case errors.Is(err, store.ErrUnfit):
		s.fail(err)
	case err != nil:
		s.Logger.Warn().Err(store.Explain(err)).Msg("cannot check the streams")
	// A creation time alone proves nothing, since a server may report another for the same stream.
	case !listed, streams.State.Created.After(s.loops.Started) && streams.State.State.FirstTime.After(s.loops.Started):
		s.fail(errNewState)
	case streams.Generations.Present() != s.feed.Generations.Present():
		// Another worker would give a request another id.
		s.fail(feed.ErrNewStream)
	}
}
