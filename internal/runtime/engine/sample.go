package engine

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/runtime/loop"
	"github.com/scaler/scaler/internal/runtime/telemetry"
	"github.com/scaler/scaler/internal/status"
)

const (
	samplesPerLease = 2
	// countsPerSample bounds the consumers that one sample makes. The groups that were counted longest ago go first.
	countsPerSample = 8
)

// Sample measures, until ctx ends, what turns cannot: the groups that take none, the requests that no loop
// has room for, and the NATS account's storage.
func (e *Engine) Sample(ctx context.Context) {
	m := &sampler{Engine: e, js: e.Store.Conn.JetStream()}
	ticker := time.NewTicker(e.Lease / samplesPerLease)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if s := e.session.Load(); s != nil && s.ctx.Err() == nil {
			m.sampleGroups(ctx, s)
			m.sampleAccount(ctx)
		}
	}
}

type sampler struct {
	*Engine
	js jetstream.JetStream
	// busy holds the loops that had work at the last sample.
	busy map[*loop.Loop]*sighting
}

// sighting is a loop with work to do.
type sighting struct {
	loop   *loop.Loop
	sample telemetry.Sample
	// owingSince is when it was first seen to owe the turn that it has not taken yet.
	owingSince time.Time
	counted    time.Time
}

func (m *sampler) sampleAccount(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, jsapi.Timeout)
	defer cancel()
	info, err := m.js.AccountInfo(ctx)
	if err != nil {
		m.Logger.Debug().Err(err).Msg("cannot read the NATS account's limits")
		return
	}
	m.Telemetry.Account(info)
}

func (m *sampler) sampleGroups(ctx context.Context, s *session) {
	busy := map[*loop.Loop]*sighting{}
	var uncounted []*sighting
	for _, l := range s.loops.All() {
		seen := m.sight(l)
		if seen == nil {
			continue
		}
		busy[l] = seen
		m.Telemetry.Sampled(l.Context(), l.Group, seen.sample)
		if seen.sample.Unread == nil {
			uncounted = append(uncounted, seen)
		}
	}
	m.busy = busy

	ctx, cancel := context.WithTimeout(ctx, jsapi.Timeout)
	defer cancel()
	slices.SortFunc(uncounted, func(a, b *sighting) int { return a.counted.Compare(b.counted) })
	for _, seen := range uncounted[:min(len(uncounted), countsPerSample)] {
		if ctx.Err() != nil {
			return
		}
		l := seen.loop
		seen.counted = time.Now()
		unread, err := m.countUnread(ctx, l, seen.sample.From)
		if err != nil {
			m.Logger.Debug().Str("group", l.Group).Err(err).Msg("cannot count the backlog")
			continue
		}
		seen.sample.Now, seen.sample.Unread = m.clock.Now(), &unread
		m.Telemetry.Sampled(l.Context(), l.Group, seen.sample)
	}
}

// sight returns nil for a loop whose last turn says all that there is to say.
func (m *sampler) sight(l *loop.Loop) *sighting {
	progress, last := m.Telemetry.Progress(l.Group), m.busy[l]
	unread, overflowed, busy := l.Backlog(progress.ReadTo)
	// A queue that is left over is the core's own choice: it waits for the provider, not for NATS.
	owes := busy || (progress.Queued == 0 && (overflowed || unread.Count > 0))
	idle := !owes && !overflowed && unread.Count == 0
	if idle && last == nil {
		return nil
	}

	seen := &sighting{loop: l, sample: telemetry.Sample{
		Now: m.clock.Now(), From: progress, Configured: m.accounts.Load().Config.Groups[l.Group] != nil,
	}}
	if !overflowed {
		seen.sample.Unread = &unread
	}
	if owes {
		seen.owingSince = seen.sample.Now
	}
	if last != nil {
		seen.counted = last.counted
		if owes && !last.owingSince.IsZero() && last.sample.From.Turns == progress.Turns {
			seen.owingSince, seen.sample.StalledSince = last.owingSince, last.owingSince
		}
	}
	if idle {
		// It has nothing left to do, which the last sample's figures must not hide.
		m.Telemetry.Sampled(l.Context(), l.Group, seen.sample)
		return nil
	}
	return seen
}

// countUnread asks the stream about a group's requests beyond those that were read. Only a consumer can count
// from a sequence on. This one is never read from, and the server drops it after a moment.
func (m *sampler) countUnread(ctx context.Context, l *loop.Loop, progress telemetry.Progress) (telemetry.Waiting, error) {
	after := progress.ReadTo
	if progress.Turns == 0 {
		stored, err := m.Store.Load(ctx, store.Groups, l.Group)
		if err != nil {
			return telemetry.Waiting{}, err
		}
		// The rest of the record may be why the group is stuck. With no cursor, all its requests count.
		var record struct{ Cursor status.Cursor }
		if json.Unmarshal(stored.Data, &record) == nil {
			after = record.Cursor.Sequence
		}
	}
	next, err := m.Store.Requests(ctx, l.Spelled, after, 1)
	if err != nil || len(next) == 0 {
		return telemetry.Waiting{}, err
	}
	unread := telemetry.Waiting{Count: 1, Oldest: next[0].Time}
	// A malformed group may spell a wildcard, which would count other groups' requests.
	if l.Group != l.Spelled {
		return unread, nil
	}
	subject := strings.TrimSuffix(m.Store.AllRequests(), ">") + l.Group
	consumer, err := m.js.CreateConsumer(ctx, m.Store.Namespace.RequestsStream(), jetstream.ConsumerConfig{
		Description: "scaler: counts a backlog", FilterSubjects: []string{subject, subject + ".*"},
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: next[0].Sequence,
		InactiveThreshold: time.Second, Replicas: 1, MemoryStorage: true,
	})
	if err != nil {
		return unread, err
	}
	unread.Count = int(consumer.CachedInfo().NumPending)
	return unread, nil
}
