package engine

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/internal/runtime/telemetry"
)

const (
	surveysPerLease = 2
	// countsPerSurvey bounds the consumers that one survey makes. The groups that were counted longest ago go first.
	countsPerSurvey = 8
)

// Survey measures, until ctx ends, what turns cannot: the groups that take none, the requests that no loop
// has room for, and the NATS account's storage.
func (e *Engine) Survey(ctx context.Context) {
	v := &surveyor{Engine: e, js: e.Store.Conn.JetStream()}
	ticker := time.NewTicker(e.Lease / surveysPerLease)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if s := e.session.Load(); s != nil && s.ctx.Err() == nil {
			v.surveyGroups(ctx, s)
			v.surveyAccount(ctx)
		}
	}
}

type surveyor struct {
	*Engine
	js jetstream.JetStream
	// busy holds the loops that had work at the last survey.
	busy map[*loop]*sighting
}

// sighting is a loop with work to do.
type sighting struct {
	loop   *loop
	survey telemetry.Survey
	// owingSince is when it was first seen to owe the turn that it has not taken yet.
	owingSince time.Time
	counted    time.Time
}

func (v *surveyor) surveyAccount(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, jsapi.Timeout)
	defer cancel()
	info, err := v.js.AccountInfo(ctx)
	if err != nil {
		v.Logger.Debug().Err(err).Msg("cannot read the NATS account's limits")
		return
	}
	v.Telemetry.Account(info)
}

func (v *surveyor) surveyGroups(ctx context.Context, s *session) {
	s.mu.Lock()
	loops := slices.Collect(maps.Values(s.loops))
	s.mu.Unlock()

	busy := map[*loop]*sighting{}
	var uncounted []*sighting
	for _, l := range loops {
		seen := v.sight(l)
		if seen == nil {
			continue
		}
		busy[l] = seen
		v.Telemetry.Surveyed(l.ctx, l.token, seen.survey)
		if seen.survey.Unread == nil {
			uncounted = append(uncounted, seen)
		}
	}
	v.busy = busy

	ctx, cancel := context.WithTimeout(ctx, jsapi.Timeout)
	defer cancel()
	slices.SortFunc(uncounted, func(a, b *sighting) int { return a.counted.Compare(b.counted) })
	for _, seen := range uncounted[:min(len(uncounted), countsPerSurvey)] {
		if ctx.Err() != nil {
			return
		}
		l := seen.loop
		seen.counted = time.Now()
		unread, err := v.countUnread(ctx, l, seen.survey.From)
		if err != nil {
			v.Logger.Debug().Str("group", l.token).Err(err).Msg("cannot count the backlog")
			continue
		}
		seen.survey.Now, seen.survey.Unread = v.clock.Now(), &unread
		v.Telemetry.Surveyed(l.ctx, l.token, seen.survey)
	}
}

// sight returns nil for a loop whose last turn says all that there is to say.
func (v *surveyor) sight(l *loop) *sighting {
	progress, last := v.Telemetry.Progress(l.token), v.busy[l]
	l.mu.Lock()
	unread, overflowed := l.inbox.unread(progress.ReadTo)
	// A queue that is left over is the machine's own choice: it waits for the provider, not for NATS.
	owes := l.running || !l.basis.loaded || (progress.Queued == 0 && (overflowed || unread.Count > 0))
	l.mu.Unlock()
	idle := !owes && !overflowed && unread.Count == 0
	if idle && last == nil {
		return nil
	}

	seen := &sighting{loop: l, survey: telemetry.Survey{
		Now: v.clock.Now(), From: progress, Configured: v.fleet.Load().Config.Groups[l.token] != nil,
	}}
	if !overflowed {
		seen.survey.Unread = &unread
	}
	if owes {
		seen.owingSince = seen.survey.Now
	}
	if last != nil {
		seen.counted = last.counted
		if owes && !last.owingSince.IsZero() && last.survey.From.Turns == progress.Turns {
			seen.owingSince, seen.survey.StalledSince = last.owingSince, last.owingSince
		}
	}
	if idle {
		// It has nothing left to do, which the last survey's figures must not hide.
		v.Telemetry.Surveyed(l.ctx, l.token, seen.survey)
		return nil
	}
	return seen
}

// countUnread asks the stream about a group's requests beyond those that were read. Only a consumer can count
// from a sequence on. This one is never read from, and the server drops it after a moment.
func (v *surveyor) countUnread(ctx context.Context, l *loop, progress telemetry.Progress) (telemetry.Waiting, error) {
	after := progress.ReadTo
	if progress.Turns == 0 {
		stored, err := v.Store.Load(ctx, store.Groups, l.token)
		if err != nil {
			return telemetry.Waiting{}, err
		}
		// The rest of the record may be why the group is stuck. With no cursor, all its requests count.
		var record struct{ Cursor group.Cursor }
		if json.Unmarshal(stored.Data, &record) == nil {
			after = record.Cursor.Sequence
		}
	}
	next, err := v.Store.Requests(ctx, l.spelled, after, 1)
	if err != nil || len(next) == 0 {
		return telemetry.Waiting{}, err
	}
	unread := telemetry.Waiting{Count: 1, Oldest: next[0].Time}
	// A malformed group may spell a wildcard, which would count other groups' requests.
	if l.token != l.spelled {
		return unread, nil
	}
	subject := strings.TrimSuffix(v.Store.AllRequests(), ">") + l.token
	consumer, err := v.js.CreateConsumer(ctx, v.Store.Namespace.RequestsStream(), jetstream.ConsumerConfig{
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
