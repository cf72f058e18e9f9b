package autoscaler

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"google.golang.org/grpc/codes"
	rpc "google.golang.org/grpc/status"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/membership"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
)

const (
	// recordLag is how old the records behind an answer may be.
	recordLag = 250 * time.Millisecond
	// reviewLag is how old the list of live workers may be.
	reviewLag = 5 * time.Second
	// failureLife is how long a failed launch is shown if the autoscaler does not delete it.
	failureLife = time.Hour
	// requestLife outlasts failureLife, since the cancel that deletes a failed launch may come before its result.
	requestLife = 2 * failureLife
)

// freshness is how up to date a call needs the mirror.
type freshness int

const (
	// recent is all as of recordLag ago.
	recent freshness = iota
	// counted is recent, with every request that any gateway has acknowledged. It costs one small read.
	counted
	// exact is all as of now.
	exact
)

// mirror is a copy of what NATS holds about the chosen groups. Bringing it up to date costs by what has changed,
// not by how many groups there are.
type mirror struct {
	store  *store.Store
	source string
	chosen func(group string) bool
	log    zerolog.Logger

	// turn is a lock that a call can stop waiting for. It guards all below.
	turn              chan struct{}
	records           *status.Follower
	results, requests store.Tail
	synced, reviewed  time.Time
	workers           membership.Roster
	groups            map[string]*facts
	// listedBy names the groups whose records have an instance id. A renamed group leaves a second one.
	listedBy map[string][]string
	// namesakes come from the autoscaler, not from NATS, and so outlast a reset.
	namesakes namesakes
}

// facts is what is stored about one group.
type facts struct {
	record *status.Group
	// sent holds the gateways' requests by id, and failed those of their adds that have a failed result.
	sent   map[string]sentRequest
	failed map[string]failure
	// picture is nil after any change.
	picture *picture
}

type sentRequest struct {
	events.Request
	sequence uint64
	stored   time.Time
}

type cause struct {
	Reason  events.Reason
	Message string
}

type failure struct {
	cause
	at time.Time
}

func newMirror(s *store.Store, source string, chosen func(string) bool, log zerolog.Logger) *mirror {
	m := &mirror{store: s, source: source, chosen: chosen, log: log, turn: make(chan struct{}, 1), namesakes: namesakes{}}
	m.reset()
	return m
}

func (m *mirror) reset() {
	s, namespace := m.store, m.store.Namespace
	failures := namespace.ResultSubject(events.Key{Group: "*", Source: events.Token(m.source), ID: "*"}, events.Failed)
	m.records = status.NewReader(s).Follow(m.chosen, status.Nodes, status.Requests, status.Removed, status.Settings)
	m.results = s.Tail(namespace.ResultsStream(), failures)
	m.requests = s.Tail(namespace.RequestsStream(), namespace.RequestSubject("*", m.source))
	m.groups, m.listedBy = map[string]*facts{}, map[string][]string{}
}

// with calls use while the mirror is fresh enough and nobody else has it.
func (m *mirror) with(ctx context.Context, need freshness, use func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, longestCall)
	defer cancel()
	select {
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
	case <-ctx.Done():
		return rpc.FromContextError(ctx.Err()).Err()
	}
	var err error
	switch {
	case !m.store.Conn.IsConnected():
		err = errors.New("not connected to NATS")
	case need == exact || time.Since(m.synced) > recordLag:
		err = m.sync(ctx, need)
	case need == counted:
		err = m.requests.ReadAll(ctx, m.noteRequest)
	}
	if err != nil {
		return rpc.Error(codes.Unavailable, err.Error())
	}
	return use(ctx)
}

// expire has the next call read everything that is new.
func (m *mirror) expire() { m.synced = time.Time{} }

// sync reads records first: a result that has left its record's outbox is then sure to be found among the results.
func (m *mirror) sync(ctx context.Context, need freshness) error {
	began := time.Now()
	m.expire()
	err := m.records.CatchUp(ctx, m.noteRecord)
	if err == nil {
		err = follow(ctx, &m.results, failureLife, m.noteResult)
	}
	if err == nil {
		err = follow(ctx, &m.requests, requestLife, m.noteRequest)
	}
	if errors.Is(err, errLost) {
		m.reset()
		return m.sync(ctx, need)
	}
	if err == nil && (need == exact || began.Sub(m.reviewed) > reviewLag) {
		err = m.review(ctx, began)
	}
	if err == nil {
		m.synced = began
	}
	return err
}

var errLost = errors.New("the stream is not the one that was read before")

func follow(ctx context.Context, t *store.Tail, life time.Duration, visit func(*jsapi.Message)) error {
	info, err := t.Info(ctx)
	if err != nil {
		return err
	}
	if t.Lost(info) {
		return errLost
	}
	if err := t.Seek(ctx, info, time.Now().Add(-life)); err != nil {
		return err
	}
	return t.ReadTo(ctx, info.State.LastSeq, visit)
}

// touch returns a group's facts for changing.
func (m *mirror) touch(name string) *facts {
	f := m.groups[name]
	if f == nil {
		f = &facts{sent: map[string]sentRequest{}, failed: map[string]failure{}}
		m.groups[name] = f
	}
	f.picture = nil
	return f
}

func (m *mirror) noteRecord(name string, record *status.Group) {
	if record != nil && record.Unreadable != nil {
		m.log.Warn().Err(record.Unreadable).Str("group", name).Msg("hiding a group from cluster-autoscaler")
	}
	f := m.touch(name)
	if f.record != nil {
		for _, node := range f.record.Nodes {
			id := instanceID(&node)
			if m.listedBy[id] = slices.DeleteFunc(m.listedBy[id], func(g string) bool { return g == name }); len(m.listedBy[id]) == 0 {
				delete(m.listedBy, id)
			}
		}
	}
	if f.record = record; record != nil {
		for _, node := range record.Nodes {
			id := instanceID(&node)
			m.listedBy[id] = append(m.listedBy[id], name)
		}
	}
}

func (m *mirror) noteRequest(message *jsapi.Message) {
	envelope := m.store.Namespace.Decode(events.Message{Subject: message.Subject, Header: message.Header(), Body: message.Data})
	if envelope.Err != nil || !m.chosen(envelope.Group) || !isOurs(envelope.Key, m.source) {
		return
	}
	// A request whose acknowledgement was lost is in the stream twice, and the first stands.
	f := m.touch(envelope.Group)
	if _, repeat := f.sent[envelope.Key.ID]; !repeat {
		f.sent[envelope.Key.ID] = sentRequest{Request: envelope.Request, sequence: message.Sequence, stored: message.Time}
	}
}

func (m *mirror) noteResult(message *jsapi.Message) {
	result, err := events.DecodeResult(message.Data)
	if err == nil && result.Action == events.Add && result.AddedCount == 0 && m.chosen(result.Group) && strings.HasPrefix(result.ID, idPrefix) {
		m.touch(result.Group).failed[result.ID] = failure{cause{Reason: result.Reason, Message: result.Message}, message.Time}
	}
}

// review reads which workers live, and forgets what is too old.
func (m *mirror) review(ctx context.Context, now time.Time) error {
	workers, err := membership.Read(ctx, m.store, now)
	if err != nil {
		return err
	}
	m.workers, m.reviewed = workers, now
	m.namesakes.forgetOld(now)
	for _, f := range m.groups {
		before := len(f.sent) + len(f.failed)
		maps.DeleteFunc(f.sent, func(_ string, r sentRequest) bool { return now.Sub(r.stored) > requestLife })
		maps.DeleteFunc(f.failed, func(_ string, r failure) bool { return now.Sub(r.at) > failureLife })
		if len(f.sent)+len(f.failed) < before {
			f.picture = nil
		}
	}
	return nil
}

// offered returns a group as the autoscaler sees it, or nil if it does not. While no worker lives, every group stays
// on offer: its requests will keep.
func (m *mirror) offered(name string) *picture {
	f := m.groups[name]
	if f == nil || f.record == nil || f.record.Pool() || !f.record.Cloud.Listed ||
		(len(m.workers) > 0 && !m.workers.Served(name)) || !permits(f.record.Rules, m.source) {
		return nil
	}
	if f.picture == nil {
		f.picture = draw(f, m.source)
	}
	return f.picture
}

// allOffered is in order of name.
func (m *mirror) allOffered() []*picture {
	var pictures []*picture
	for _, name := range slices.Sorted(maps.Keys(m.groups)) {
		if p := m.offered(name); p != nil {
			pictures = append(pictures, p)
		}
	}
	return pictures
}

func permits(rules status.Rules, source string) bool {
	actions, listed := rules.Sources[source]
	if !listed {
		return len(rules.Sources) == 0
	}
	return actions == nil || (slices.Contains(actions, events.Add) && slices.Contains(actions, events.Remove) && slices.Contains(actions, events.Cancel))
}
