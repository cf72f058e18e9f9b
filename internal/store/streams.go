package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/jsapi"
)

const (
	// DefaultRetention is how long requests and results are kept.
	DefaultRetention = 7 * 24 * time.Hour

	eventRetention = 24 * time.Hour
	maxEvents      = 1_000_000
	// JetStream drops a repeated Nats-Msg-Id whatever its subject or body, so the window is the least allowed.
	duplicateWindow = 100 * time.Millisecond

	// The oldest server has a lifetime for each message, which heartbeats need, and can guard a write by a wildcard,
	// which gives a request one result. Older ones ignore both without a word.
	oldestMajor, oldestMinor = 2, 11

	codeNotClustered jetstream.ErrorCode = 10074
)

// StreamOptions shape the streams. Zero means the default for a new stream and no change to an existing one.
type StreamOptions struct {
	Retention time.Duration
	Replicas  int
}

// Streams describes the streams as they stand.
type Streams struct {
	Requests, Results, Events, State *jetstream.StreamInfo
}

// All lists the streams.
func (s Streams) All() []*jetstream.StreamInfo {
	return []*jetstream.StreamInfo{s.Requests, s.Results, s.Events, s.State}
}

// Unreplicated names the streams that are on a cluster and yet have one replica.
func (s Streams) Unreplicated() (names []string) {
	for _, stream := range s.All() {
		if stream.Config.Replicas <= 1 && stream.Cluster != nil && stream.Cluster.Name != "" {
			names = append(names, stream.Config.Name)
		}
	}
	return names
}

// checkServer passes a version that it cannot read, such as the empty one of a connection that is down.
func checkServer(version string) error {
	if jsapi.AtLeast(version, 0, 0) && !jsapi.AtLeast(version, oldestMajor, oldestMinor) {
		return fmt.Errorf("nats-server %s is too old: scaler needs %d.%d.0 or later", version, oldestMajor, oldestMinor)
	}
	return nil
}

// EnsureStreams creates the streams that are missing. It may lengthen a stream's retention or add replicas;
// it never shrinks or replaces one. It touches nothing on a server that is too old.
func (s *Store) EnsureStreams(ctx context.Context, options StreamOptions) (streams Streams, err error) {
	if err := checkServer(s.Conn.ConnectedServerVersion()); err != nil {
		return streams, err
	}
	retention := cmp.Or(options.Retention, DefaultRetention)
	prefix := string(s.Namespace)

	streams.State, err = s.ensure(ctx, options.Replicas, keepAge, jetstream.StreamConfig{
		Name: s.StateStream(), Subjects: []string{prefix + ".state.>"}, Description: "scaler: group records and heartbeats",
		MaxMsgsPerSubject: 1, AllowMsgTTL: true, Discard: jetstream.DiscardNew,
	})
	if err != nil {
		return streams, err
	}
	streams.Events, err = s.ensure(ctx, options.Replicas, keepAge, jetstream.StreamConfig{
		Name: s.Namespace.EventsStream(), Subjects: []string{prefix + ".event.>"}, Description: "scaler: progress",
		MaxAge: min(retention, eventRetention), MaxMsgs: maxEvents, Discard: jetstream.DiscardOld, AllowDirect: true,
	})
	if err != nil {
		return streams, err
	}

	// A result that went before its request would let the request take effect again, so results are made
	// first and are then brought up to whatever the requests stream keeps.
	results := jetstream.StreamConfig{
		Name: s.Namespace.ResultsStream(), Subjects: []string{prefix + ".result.>"}, Description: "scaler: one result for each request",
		MaxAge: retention, Discard: jetstream.DiscardNew, AllowDirect: true,
	}
	wanted := cmp.Or(options.Retention, keepAge)
	if streams.Results, err = s.ensure(ctx, options.Replicas, wanted, results); err != nil {
		return streams, err
	}
	streams.Requests, err = s.ensure(ctx, options.Replicas, wanted, jetstream.StreamConfig{
		Name: s.Namespace.RequestsStream(), Subjects: []string{prefix + ".request.>"}, Description: "scaler: requests",
		MaxAge: retention, Discard: jetstream.DiscardNew,
	})
	if err == nil {
		streams.Requests, err = s.noteGeneration(ctx, streams.Requests)
	}
	if err == nil && outlasts(streams.Requests.Config.MaxAge, streams.Results.Config.MaxAge) {
		streams.Results, err = s.ensure(ctx, options.Replicas, streams.Requests.Config.MaxAge, results)
	}
	return streams, err
}

// keepAge is shorter than any retention, so it never changes a stream's.
const keepAge time.Duration = -1

// outlasts compares retentions, where zero is for ever.
func outlasts(a, b time.Duration) bool { return b != 0 && (a == 0 || a > b) }

func (s *Store) ensure(ctx context.Context, replicas int, leastAge time.Duration, config jetstream.StreamConfig) (*jetstream.StreamInfo, error) {
	info, err := s.Info(ctx, config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return s.create(ctx, replicas, config)
	}
	if err != nil {
		return nil, err
	}
	if info.Config.Retention != jetstream.LimitsPolicy {
		return nil, fmt.Errorf("stream %s has %s retention; scaler needs limits retention", config.Name, info.Config.Retention)
	}
	grown := info.Config
	grown.Replicas = max(grown.Replicas, replicas)
	if outlasts(leastAge, grown.MaxAge) {
		grown.MaxAge = leastAge
	}
	grown.AllowDirect = grown.AllowDirect || config.AllowDirect
	grown.AllowMsgTTL = grown.AllowMsgTTL || config.AllowMsgTTL
	if grown.Replicas == info.Config.Replicas && grown.MaxAge == info.Config.MaxAge &&
		grown.AllowDirect == info.Config.AllowDirect && grown.AllowMsgTTL == info.Config.AllowMsgTTL {
		return info, nil
	}
	stream, err := s.js.UpdateStream(ctx, grown)
	if err != nil {
		return nil, fmt.Errorf("update stream %s: %w", config.Name, err)
	}
	return stream.CachedInfo(), nil
}

func (s *Store) create(ctx context.Context, replicas int, config jetstream.StreamConfig) (*jetstream.StreamInfo, error) {
	config.Storage = jetstream.FileStorage
	config.Duplicates = duplicateWindow
	config.Replicas = replicas
	// A leaf does not tell whether its hub is a cluster.
	if replicas == 0 && (s.Conn.ConnectedClusterName() != "" || s.Conn.Domain != "") {
		config.Replicas = 3
	}
	stream, err := s.js.CreateStream(ctx, config)
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.ErrorCode == codeNotClustered && replicas == 0 {
		return s.create(ctx, 1, config)
	}
	if err != nil {
		return nil, fmt.Errorf("create stream %s with %d replicas: %w", config.Name, max(config.Replicas, 1), err)
	}
	return stream.CachedInfo(), nil
}
