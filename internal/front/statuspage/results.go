package statuspage

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/pkg/events"
)

const (
	shownResults = 25
	// shownReason is where a sender's reason is cut, in characters. It may fill a whole request.
	shownReason = 1000
	// keptTails is how many pairs of group and source are remembered at once.
	keptTails = 256
	// tailLife bounds how long a result is shown after the stream has dropped it.
	tailLife = time.Minute
)

// result is what the page shows of an [events.Result].
type result struct {
	Time         time.Time      `json:"time"`
	ID           string         `json:"id"`
	Source       string         `json:"source"`
	Action       events.Action  `json:"action"`
	Outcome      events.Outcome `json:"outcome"`
	Reason       events.Reason  `json:"reason,omitempty"`
	Message      string         `json:"message"`
	DryRun       bool           `json:"dryRun,omitempty"`
	Changed      bool           `json:"changed"`
	TargetBefore int            `json:"targetBefore"`
	TargetAfter  int            `json:"targetAfter"`
	// Why is the reason that the sender gave.
	Why string `json:"why,omitempty"`
}

func newResult(message *jsapi.Message) (result, error) {
	r, err := events.DecodeResult(message.Data)
	var request struct {
		Reason string `json:"reason"`
	}
	// A request that did not parse gives no reason.
	_ = json.Unmarshal(r.Request, &request)
	if why := []rune(request.Reason); len(why) > shownReason {
		request.Reason = string(why[:shownReason]) + "…"
	}
	return result{
		Time: message.Time, ID: r.ID, Source: r.Source, Action: r.Action, Outcome: r.Outcome, Reason: r.Reason, Message: r.Message,
		DryRun: r.DryRun, Changed: r.Changed, TargetBefore: r.TargetBefore, TargetAfter: r.TargetAfter, Why: request.Reason,
	}, err
}

// tail is the newest results that match a filter, newest first, as of the one at sequence.
type tail struct {
	results  []result
	sequence uint64
	expires  time.Time
}

// recentResults finds a group's last results. While there is no new one, that costs one read.
type recentResults struct {
	store *store.Store
	mu    sync.Mutex
	tails map[string]tail
}

func (r *recentResults) of(ctx context.Context, group, source string) ([]result, error) {
	key := events.Key{Group: group}
	if source != "" {
		key.Source = events.Token(source)
	}
	filter := r.store.Namespace.ResultFilter(key)
	last, err := r.get(ctx, jsapi.Query{LastFor: filter})
	if err != nil || last == nil {
		return []result{}, err
	}
	known := r.recall(filter)
	if known.sequence > last.Sequence || time.Now().After(known.expires) {
		known = tail{expires: time.Now().Add(tailLife)}
	}
	messages, err := r.newest(ctx, filter, known.sequence+1, last.Sequence+1)
	if err != nil {
		return nil, err
	}
	results := []result{}
	for _, message := range messages {
		if decoded, err := newResult(message); err == nil {
			results = append(results, decoded)
		}
	}
	results = first(append(results, known.results...), shownResults)
	r.remember(filter, tail{results: results, sequence: last.Sequence, expires: known.expires})
	return results, nil
}

// newest returns at least the last shownResults matches from sequence floor to before end, newest first. JetStream
// reads only forwards, so it steps back by windows, which widen over gaps and narrow where matches are dense.
func (r *recentResults) newest(ctx context.Context, filter string, floor, end uint64) ([]*jsapi.Message, error) {
	var found []*jsapi.Message
	for width := uint64(shownResults); end > floor && len(found) < shownResults; {
		width = min(width, end-floor)
		window, whole, err := r.between(ctx, filter, end-width, end)
		if err != nil {
			return nil, err
		}
		if !whole {
			width = (end - window[0].Sequence) / 4
			continue
		}
		slices.Reverse(window)
		found, end, width = append(found, window...), end-width, width*2
	}
	return found, nil
}

// between reads the matches from start to before end, and gives up once they are more than can be shown.
func (r *recentResults) between(ctx context.Context, filter string, start, end uint64) (found []*jsapi.Message, whole bool, err error) {
	for start < end && len(found) <= shownResults {
		message, err := r.get(ctx, jsapi.Query{Sequence: start, NextFor: filter})
		if err != nil || message == nil || message.Sequence >= end {
			return found, true, err
		}
		found, start = append(found, message), message.Sequence+1
	}
	return found, start >= end, nil
}

func (r *recentResults) get(ctx context.Context, query jsapi.Query) (*jsapi.Message, error) {
	query.Unchecked = true
	return jsapi.Get(ctx, r.store.Conn, r.store.Namespace.ResultsStream(), query)
}

func (r *recentResults) recall(filter string) tail {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.tails[filter]
}

func (r *recentResults) remember(filter string, t tail) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tails == nil || len(r.tails) >= keptTails {
		r.tails = map[string]tail{}
	}
	r.tails[filter] = t
}
