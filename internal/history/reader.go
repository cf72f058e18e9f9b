// Package history reads what has happened: machines' lives, what they were used for, and requests' results.
//
// A group's history is the stream's lines up to the last that its record knows of, and then the record's own. The record is
// read first, so the two fit whatever workers do meanwhile.
package history

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
)

var (
	// ErrNoHistory means that there is no history stream, and no record has a line.
	ErrNoHistory = errors.New("there is no history yet: it begins when a worker of this release runs with permission to keep it")
	// ErrQuery means that what was asked makes no sense.
	ErrQuery = errors.New("invalid query")
)

// Reader reads one namespace. It is safe for concurrent use.
type Reader struct {
	store  *store.Store
	status *status.Reader
}

// NewReader contacts nothing.
func NewReader(s *store.Store) *Reader { return &Reader{store: s, status: status.NewReader(s)} }

// Scope is what a read covers.
type Scope struct {
	// Groups is empty for all, those that are only in the stream included.
	Groups []string
	// The window has Since and lacks Until. A zero time is no bound.
	Since, Until time.Time
	// Viewer is a source that sees only what is its own, in groups that it is no admin of. Empty sees all.
	Viewer string
}

// OneOrAll is the Groups of a scope that has one group, or all if that is empty.
func OneOrAll(group string) []string {
	if group == "" {
		return nil
	}
	return []string{group}
}

func (s Scope) check() error {
	for _, group := range s.Groups {
		if err := events.ValidateGroup(group); err != nil {
			return fmt.Errorf("%w: %w", ErrQuery, err)
		}
	}
	if !s.Until.IsZero() && !s.Since.Before(s.Until) {
		return fmt.Errorf("%w: since (%s) must be before until (%s)", ErrQuery, s.Since.Format(time.RFC3339), s.Until.Format(time.RFC3339))
	}
	return nil
}

func (s Scope) endsBy(t time.Time) bool { return !s.Until.IsZero() && !t.Before(s.Until) }

// confinement is the only source whose entries a viewer may see in a group, or empty for all.
func confinement(viewer string, rules status.Rules) string {
	if slices.Contains(rules.Admins, viewer) {
		return ""
	}
	return viewer
}

// matches reports whether a source is the wanted one. An empty want is any.
func matches(want, source string) bool {
	return want == "" || want == source || source != "" && events.Token(want) == events.Token(source)
}

// book is one group's history as of one moment.
type book struct {
	*Reader
	group string
	// pool is set if only what the group did for that pool is wanted.
	pool string
	// record is empty for a group that is only in the stream, and last is nil for one that is not there.
	record *status.Group
	last   *jsapi.Message
}

// eachBook opens the scope's groups in turn, with these tables of their records.
func (r *Reader) eachBook(ctx context.Context, scope Scope, tables []status.TableName, visit func(*book) error) error {
	if err := scope.check(); err != nil {
		return err
	}
	groups, err := r.groups(ctx, scope)
	if err != nil {
		return r.explain(err)
	}
	kept := false
	for _, group := range groups {
		b, streamed, err := r.open(ctx, group, tables)
		if err == nil {
			kept = kept || streamed || !b.record.History.At.IsZero()
			err = visit(b)
		}
		if err != nil {
			return r.explain(err)
		}
	}
	if !kept && len(groups) > 0 {
		return ErrNoHistory
	}
	return nil
}

// eachMachineBooks is eachBook, with a pool's members in its place: its own lines have only sizes. A scope of all groups
// has those members already.
func (r *Reader) eachMachineBooks(ctx context.Context, scope Scope, tables []status.TableName, visit func([]*book) error) error {
	return r.eachBook(ctx, scope, tables, func(b *book) error {
		if !b.record.Pool() {
			return visit([]*book{b})
		}
		var members []*book
		for _, member := range b.record.Members {
			if len(scope.Groups) == 0 || slices.Contains(scope.Groups, member.Group) {
				continue
			}
			if m, _, err := r.open(ctx, member.Group, tables); err == nil {
				m.pool, members = b.group, append(members, m)
			} else if !errors.Is(err, status.ErrUnknownGroup) {
				return err
			}
		}
		return visit(members)
	})
}

// covers reports whether an entry or a node with this pool is wanted.
func (b *book) covers(pool string) bool { return b.pool == "" || b.pool == pool }

func (r *Reader) groups(ctx context.Context, scope Scope) ([]string, error) {
	groups := slices.Clone(scope.Groups)
	if len(groups) == 0 {
		stream, namespace := r.store.Namespace.HistoryStream(), r.store.Namespace
		err := r.call(ctx, r.store.StateStream(), func(ctx context.Context) (err error) {
			groups, err = r.status.Names(ctx)
			return err
		})
		if err != nil {
			return nil, err
		}
		err = r.call(ctx, "STREAM.INFO."+stream, func(ctx context.Context) error {
			info, err := r.store.Info(ctx, stream, jetstream.WithSubjectFilter(namespace.HistorySubject("*")))
			if err == nil {
				for subject := range info.State.Subjects {
					groups = append(groups, strings.TrimPrefix(subject, namespace.HistorySubject("")))
				}
			}
			return err
		})
		if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return nil, err
		}
	}
	slices.Sort(groups)
	return slices.DeleteFunc(slices.Compact(groups), func(group string) bool { return events.ValidateGroup(group) != nil }), nil
}

// open also reports whether there is a stream.
func (r *Reader) open(ctx context.Context, group string, tables []status.TableName) (b *book, streamed bool, err error) {
	b = &book{Reader: r, group: group}
	err = r.call(ctx, "MSG.GET."+r.store.StateStream(), func(ctx context.Context) (err error) {
		b.record, err = r.status.Group(ctx, group, append([]status.TableName{status.History, status.Settings}, tables...)...)
		return err
	})
	if err != nil && !errors.Is(err, status.ErrUnknownGroup) {
		return nil, false, err
	}
	b.last, err = r.get(ctx, r.store.Namespace.HistoryStream(), jsapi.Query{LastFor: r.store.Namespace.HistorySubject(group)})
	switch {
	case err != nil && !errors.Is(err, jetstream.ErrStreamNotFound):
		return nil, false, err
	case b.record == nil && b.last == nil:
		return nil, false, status.ErrUnknownGroup
	case b.record == nil:
		b.record = &status.Group{}
	}
	return b, err == nil, nil
}

// call makes a short read, which ends at once if NATS refuses a subject that contains mention.
func (r *Reader) call(ctx context.Context, mention string, read func(context.Context) error) error {
	return r.store.Conn.Persist(ctx, mention, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		return read(ctx)
	})
}

func (r *Reader) get(ctx context.Context, stream string, query jsapi.Query) (message *jsapi.Message, err error) {
	err = r.call(ctx, "MSG.GET."+stream, func(ctx context.Context) (err error) {
		message, err = jsapi.Get(ctx, r.store.Conn, stream, query)
		return err
	})
	return message, err
}

func (r *Reader) explain(err error) error {
	if !jsapi.Denied(err) {
		return err
	}
	return fmt.Errorf("to read the history, this NATS user needs what status needs, and %s: %w", r.permissions(r.store.Namespace.HistoryStream()), err)
}

// permissions names all that reading a stream takes, so that they are not found out one by one.
func (r *Reader) permissions(stream string) string {
	api := r.store.Conn.API
	return fmt.Sprintf("permission to publish to %s, %s, %s, %s, $JS.FC.%s.> and $JS.FC.*.*.%[5]s.>", api("STREAM.INFO."+stream),
		api("STREAM.MSG.GET."+stream), api("CONSUMER.CREATE."+stream+".>"), api("CONSUMER.DELETE."+stream+".*"), stream)
}
