package statuspage

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/history"
	"github.com/scaler/scaler/pkg/events"
)

const (
	shownResults = 25
	// shownReason is where a sender's reason is cut, in characters. It may fill a whole request.
	shownReason = 1000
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
	TargetBefore int            `json:"targetBefore"`
	TargetAfter  int            `json:"targetAfter"`
	// Why is the reason that the sender gave.
	Why string `json:"why,omitempty"`
}

func newResult(r events.Result) result {
	var request struct {
		Reason string `json:"reason"`
	}
	// A request that did not parse gives no reason.
	_ = json.Unmarshal(r.Request, &request)
	if why := []rune(request.Reason); len(why) > shownReason {
		request.Reason = string(why[:shownReason]) + "…"
	}
	return result{
		Time: r.Time, ID: r.ID, Source: r.Source, Action: r.Action, Outcome: r.Outcome, Reason: r.Reason, Message: r.Message,
		DryRun: r.DryRun, TargetBefore: r.TargetBefore, TargetAfter: r.TargetAfter, Why: request.Reason,
	}
}

// resultPage has results, newest first. Older is where the next page begins.
type resultPage struct {
	Results []result `json:"results"`
	Older   uint64   `json:"older,omitempty"`
	// ResultsOf is set if they are only one source's.
	ResultsOf string `json:"resultsOf,omitempty"`
}

// resultPage costs one read while there is no new result.
func (p *Page) resultPage(ctx context.Context, group, source string, before uint64) (resultPage, error) {
	last, err := p.getResult(ctx, jsapi.Query{LastFor: p.resultFilter(events.Key{Group: group}, source)})
	if last == nil {
		return resultPage{Results: []result{}, ResultsOf: source}, err
	}
	version := last.Sequence
	if before > 0 {
		version = min(version, before)
	}
	return p.results.get(ctx, fmt.Sprint(group, " ", before, " ", source), int64(version), func(ctx context.Context) (resultPage, error) {
		found, err := p.history.Results(ctx, history.ResultQuery{Group: group, Source: source, Before: before, Limit: shownResults})
		page := resultPage{Results: []result{}, Older: found.Next, ResultsOf: source}
		for _, r := range found.Results {
			page.Results = append(page.Results, newResult(r))
		}
		return page, err
	})
}

func (p *Page) resultFilter(key events.Key, source string) string {
	if source != "" {
		key.Source = events.Token(source)
	}
	return p.store.Namespace.ResultFilter(key)
}

func (p *Page) getResult(ctx context.Context, query jsapi.Query) (*jsapi.Message, error) {
	query.Unchecked = true
	return jsapi.Get(ctx, p.store.Conn, p.store.Namespace.ResultsStream(), query)
}
