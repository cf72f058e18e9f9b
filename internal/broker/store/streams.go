package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/broker/jsapi"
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
	Retention, HistoryRetention time.Duration
	Replicas                    int
}

// Streams describes the streams as they stand.
type Streams struct {
	Requests, Results, Events, State *jetstream.StreamInfo
	// History is nil if it cannot be had.
	History *jetstream.StreamInfo
	// Generations are those of Requests.
	Generations Generations
	// Repairs say what was just changed, even if there was an error afterwards. Advice is what only the operator can mend.
	Repairs, Advice []string
}

// All lists the streams.
func (s Streams) All() []*jetstream.StreamInfo {
	all := []*jetstream.StreamInfo{s.Requests, s.Results, s.Events, s.State}
	if s.History != nil {
		all = append(all, s.History)
	}
	return all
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
		return fmt.Errorf("nats-server %s is too old: scaler needs %s or later", version, jsapi.OldestServer)
	}
	return nil
}

// EnsureStreams creates the streams that are missing, and repairs the settings of the others. It never shrinks or
// replaces one. It touches nothing on a server that is too old.
func (s *Store) EnsureStreams(ctx context.Context, options StreamOptions) (Streams, error) {
	if err := checkServer(s.Conn.ConnectedServerVersion()); err != nil {
		return Streams{}, err
	}
	u := upkeep{Store: s, options: options}
	err := u.ensureAll(ctx)
	return u.found, err
}

// upkeep is one look at the streams.
type upkeep struct {
	*Store
	found   Streams
	options StreamOptions
}

func (u *upkeep) ensureAll(ctx context.Context) (err error) {
	retention := cmp.Or(u.options.Retention, DefaultRetention)
	prefix := string(u.Namespace)

	u.found.State, err = u.ensure(ctx, 0, jetstream.StreamConfig{
		Name: u.StateStream(), Subjects: []string{prefix + ".state.>"}, Description: "scaler: group records and heartbeats",
		MaxMsgsPerSubject: 1, AllowMsgTTL: true, Discard: jetstream.DiscardNew,
	})
	if err != nil {
		return err
	}
	u.found.Events, err = u.ensure(ctx, keepAge, jetstream.StreamConfig{
		Name: u.Namespace.EventsStream(), Subjects: []string{prefix + ".event.>"}, Description: "scaler: progress",
		MaxAge: min(retention, eventRetention), MaxMsgs: maxEvents, Discard: jetstream.DiscardOld, AllowDirect: true,
	})
	if err != nil {
		return err
	}

	// A result that went before its request would let the request take effect again, so results are made
	// first and are then brought up to whatever the requests stream keeps.
	results := jetstream.StreamConfig{
		Name: u.Namespace.ResultsStream(), Subjects: []string{prefix + ".result.>"}, Description: "scaler: one result for each request",
		MaxAge: retention, Discard: jetstream.DiscardNew, AllowDirect: true,
	}
	wanted := cmp.Or(u.options.Retention, keepAge)
	if u.found.Results, err = u.ensure(ctx, wanted, results); err != nil {
		return err
	}
	requests, err := u.ensure(ctx, wanted, jetstream.StreamConfig{
		Name: u.Namespace.RequestsStream(), Subjects: []string{prefix + ".request.>"}, Description: "scaler: requests",
		MaxAge: retention, Discard: jetstream.DiscardNew,
	})
	if err == nil {
		err = u.noteGenerations(ctx, requests)
	}
	if err == nil && outlasts(requests.Config.MaxAge, u.found.Results.Config.MaxAge) {
		u.found.Results, err = u.ensure(ctx, requests.Config.MaxAge, results)
	}
	if err == nil {
		u.ensureHistory(ctx)
		u.adviseOnRoom(ctx)
	}
	return err
}

func (u *upkeep) ensure(ctx context.Context, leastAge time.Duration, want jetstream.StreamConfig) (info *jetstream.StreamInfo, err error) {
	err = u.Conn.UnlessDenied(ctx, "STREAM.INFO."+want.Name, func(ctx context.Context) error {
		info, err = u.Info(ctx, want.Name)
		return err
	})
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return u.create(ctx, u.options.Replicas, want)
	}
	if err != nil {
		return nil, err
	}
	config := info.Config
	changes := u.changesFor(&config, want, leastAge)
	if config.Replicas < u.options.Replicas {
		changes = append(changes, change{fmt.Sprint("num_replicas: ", u.options.Replicas), true, func() { config.Replicas = u.options.Replicas }})
	}
	return u.repair(ctx, info, &config, changes)
}

func (s *Store) create(ctx context.Context, replicas int, want jetstream.StreamConfig) (info *jetstream.StreamInfo, err error) {
	config := want
	config.Storage = jetstream.FileStorage
	config.Duplicates = duplicateWindow
	config.Replicas = max(replicas, 1)
	// A leaf does not tell whether its hub is a cluster.
	if replicas == 0 && (s.Conn.ConnectedClusterName() != "" || s.Conn.Domain != "") {
		config.Replicas = 3
	}
	if err := s.limit(ctx, &config); err != nil {
		return nil, err
	}
	err = s.Conn.UnlessDenied(ctx, "STREAM.CREATE."+config.Name, func(ctx context.Context) error {
		stream, err := s.js.CreateStream(ctx, config)
		if err == nil {
			info = stream.CachedInfo()
		}
		return err
	})
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.ErrorCode == codeNotClustered && replicas == 0 {
		return s.create(ctx, 1, want)
	}
	if err != nil {
		return nil, fmt.Errorf("stream %s is missing; create it with %d replicas: %w", config.Name, config.Replicas, err)
	}
	return info, nil
}
