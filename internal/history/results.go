package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
)

const (
	// DefaultResults is the size of a page that nobody chose.
	DefaultResults = 50
	// spareReads is how many results may be read in vain, which is cheaper than counting once more.
	spareReads = 256
)

// ResultQuery picks results. An empty field matches everything, but for Limit.
type ResultQuery struct {
	Group, Source string
	Outcome       events.Outcome
	Since         time.Time
	// Before is an earlier page's Next.
	Before uint64
	Limit  int
	// Viewer is as in a [Scope].
	Viewer string
}

// ResultPage has results, newest first.
type ResultPage struct {
	Results []events.Result
	// Next is zero on the last page. A page before that is short only for the admin of some groups who asks for all.
	Next uint64
	// Older counts the results before these, whatever Since says and whoever may see them.
	Older int
}

// Results returns the newest results that match, and reads few others.
func (r *Reader) Results(ctx context.Context, query ResultQuery) (ResultPage, error) {
	administered, err := r.administered(ctx, query)
	if err != nil {
		return ResultPage{}, err
	}
	if query.Viewer != "" && len(administered) == 0 {
		if !matches(query.Source, query.Viewer) {
			return ResultPage{}, nil
		}
		query.Source = query.Viewer
	}
	page, err := r.newest(ctx, query)
	page.Results = slices.DeleteFunc(page.Results, func(result events.Result) bool {
		return !administered[result.Group] && !matches(query.Viewer, result.Source)
	})
	return page, r.explainResults(err)
}

// administered has those of a query's groups that its viewer is an admin of.
func (r *Reader) administered(ctx context.Context, query ResultQuery) (map[string]bool, error) {
	if query.Viewer == "" {
		return nil, nil
	}
	names := map[string]bool{}
	groups, err := r.status.Follow(func(name string) bool { return query.Group == "" || name == query.Group }, status.Settings).List(ctx)
	for _, group := range groups {
		if confinement(query.Viewer, group.Rules) == "" {
			names[group.Summary.Group] = true
		}
	}
	return names, err
}

func (r *Reader) newest(ctx context.Context, query ResultQuery) (page ResultPage, err error) {
	subject, last, err := r.lastResult(ctx, query)
	if err != nil || last == 0 {
		return page, err
	}
	// One more than the limit tells whether there is another page.
	start, older, err := r.startOfLast(ctx, subject, last, min(max(query.Limit, 0), math.MaxInt-1)+1)
	if err != nil {
		return page, err
	}
	var sequences []uint64
	err = r.eachResult(ctx, subject, start, last, func(sequence uint64, result events.Result) error {
		if result.Time.Before(query.Since) {
			older++
			return nil
		}
		if page.Results, sequences = append(page.Results, result), append(sequences, sequence); len(sequences) > query.Limit {
			page.Next, older = sequences[0]+1, older+1
			page.Results, sequences = page.Results[1:], sequences[1:]
		}
		return nil
	})
	if err != nil {
		return ResultPage{}, err
	}
	slices.Reverse(page.Results)
	page.Older = older
	return page, nil
}

// AllResults yields the results of a group, source and outcome that are stored when it starts, oldest first. An error ends it.
func (r *Reader) AllResults(ctx context.Context, group, source string, outcome events.Outcome) iter.Seq2[events.Result, error] {
	return func(yield func(events.Result, error) bool) {
		subject, last, err := r.lastResult(ctx, ResultQuery{Group: group, Source: source, Outcome: outcome})
		if err == nil && last > 0 {
			err = r.eachResult(ctx, subject, 1, last, func(_ uint64, result events.Result) error {
				if !yield(result, nil) {
					return errEnough
				}
				return nil
			})
		}
		if err != nil && !errors.Is(err, errEnough) {
			yield(events.Result{}, r.explainResults(err))
		}
	}
}

// lastResult returns a query's subject, and the sequence at which to stop, which is zero if nothing matches.
func (r *Reader) lastResult(ctx context.Context, query ResultQuery) (subject string, last uint64, err error) {
	key := events.Key{Group: cmp.Or(query.Group, "*"), Source: "*", ID: "*"}
	if err := events.ValidateGroup(query.Group); err != nil && query.Group != "" {
		return "", 0, fmt.Errorf("%w: %w", ErrQuery, err)
	}
	if query.Source != "" {
		key.Source = events.Token(query.Source)
	}
	subject = r.store.Namespace.ResultSubject(key, cmp.Or(query.Outcome, "*"))
	message, err := r.get(ctx, r.store.Namespace.ResultsStream(), jsapi.Query{LastFor: subject})
	if message == nil {
		return "", 0, err
	}
	if query.Before > 0 {
		return subject, min(message.Sequence, query.Before-1), nil
	}
	return subject, message.Sequence, nil
}

func (r *Reader) eachResult(ctx context.Context, subject string, start, last uint64, visit func(uint64, events.Result) error) error {
	return r.replay(ctx, r.store.Namespace.ResultsStream(), subject, start, last, func(sequence uint64, message *nats.Msg) error {
		result, err := events.DecodeResult(message.Data)
		if err != nil {
			return fmt.Errorf("%s: the stored result cannot be read: %w", message.Subject, err)
		}
		return visit(sequence, result)
	})
}

func (r *Reader) explainResults(err error) error {
	if !jsapi.Denied(err) {
		return err
	}
	return fmt.Errorf("this NATS user needs %s: %w", r.permissions(r.store.Namespace.ResultsStream()), err)
}

// startOfLast finds a sequence from which a little more than limit results match up to last, and counts those before it.
// JetStream reads only forwards, so it steps back ever further, and halves the range once it has gone too far.
func (r *Reader) startOfLast(ctx context.Context, subject string, last uint64, limit int) (start uint64, before int, err error) {
	total, err := r.countResults(ctx, subject, 1, last)
	start, found, tooLate := 1, total, last+1
	for step := uint64(limit) + spareReads; err == nil && found-spareReads > limit && tooLate-start > 1; step = min(8*step, last) {
		middle := tooLate - min(step, (tooLate-start)/2)
		var count int
		if count, err = r.countResults(ctx, subject, middle, last); count >= limit {
			start, found = middle, count
		} else {
			tooLate = middle
		}
	}
	return start, max(total-found, 0), err
}

// countResults counts the matches from first to last. JetStream counts only to the stream's end, which moves. What
// lies past last is counted second, so the answer is never too high.
func (r *Reader) countResults(ctx context.Context, subject string, first, last uint64) (int, error) {
	all, err := r.resultsFrom(ctx, subject, first)
	if err != nil {
		return 0, err
	}
	later, err := r.resultsFrom(ctx, subject, last+1)
	return all - later, err
}

// resultsFrom asks a consumer that is never read how many results it would deliver.
func (r *Reader) resultsFrom(ctx context.Context, subject string, first uint64) (count int, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	js, stream := r.store.Conn.JetStream(), r.store.Namespace.ResultsStream()
	var consumer jetstream.Consumer
	err = r.store.Conn.UnlessDenied(ctx, "CONSUMER.CREATE."+stream, func(ctx context.Context) (err error) {
		consumer, err = js.CreateConsumer(ctx, stream, jetstream.ConsumerConfig{
			FilterSubject: subject, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: first,
			AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: time.Second,
		})
		return err
	})
	if err != nil {
		return 0, err
	}
	// One that is not deleted expires.
	_ = r.store.Conn.UnlessDenied(ctx, "CONSUMER.DELETE."+stream, func(ctx context.Context) error {
		return js.DeleteConsumer(ctx, stream, consumer.CachedInfo().Name)
	})
	return int(consumer.CachedInfo().NumPending), nil
}

// Dated is a result as lists show it in JSON, with the time that its data lacks.
type Dated struct {
	Time time.Time `json:"time"`
	events.Result
}
