package client

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/scaler/scaler/internal/history"
	"github.com/scaler/scaler/pkg/events"
)

// HistoryQuery picks entries. An empty field matches everything.
type HistoryQuery struct {
	Group string
	// Node is an id or a name. Source also matches what it did to other sources' claims.
	Node, Source, Claim string
	// The window has Since and lacks Until.
	Since, Until time.Time
}

// HistoryItem holds either an entry or a gap.
type HistoryItem struct {
	Entry *events.HistoryEntry
	Gap   *events.HistoryGap
}

// History yields the changes in machines' lives, group by group and oldest first, with any gaps in their places.
// It has all that was decided before it started. An error ends it.
func (c *Client) History(ctx context.Context, query HistoryQuery) iter.Seq2[HistoryItem, error] {
	return func(yield func(HistoryItem, error) bool) {
		scope := history.Scope{Groups: history.OneOrAll(query.Group), Since: query.Since, Until: query.Until}
		for item, err := range c.past.Entries(ctx, history.Query{Scope: scope, Node: query.Node, Source: query.Source, Claim: query.Claim}) {
			if !yield(HistoryItem(item), invalid(err)) {
				return
			}
		}
	}
}

// UsageQuery says how to divide the machines' lives.
type UsageQuery struct {
	// Group is empty for all. Source leaves out all but that source's claims.
	Group, Source string
	// By is source (the default), group, claim, instanceType or label:KEY.
	By string
	// Until is now unless it is earlier, and Since defaults to 30 days before it.
	Since, Until time.Time
	// Step splits the window into up to 1,000 buckets, counted from Since.
	Step time.Duration
}

// Usage says who had the machines within a window, running ones included, and estimates what that cost.
func (c *Client) Usage(ctx context.Context, query UsageQuery) (events.Usage, error) {
	scope := history.Scope{Groups: history.OneOrAll(query.Group), Since: query.Since, Until: query.Until}
	usage, err := c.past.Usage(ctx, history.UsageQuery{Scope: scope, By: query.By, Source: query.Source, Step: query.Step})
	return usage, invalid(err)
}

// invalid makes a query's fault an [ErrInvalid], in the same words.
func invalid(err error) error {
	if errors.Is(err, history.ErrQuery) {
		return queryError{err}
	}
	return err
}

type queryError struct{ error }

func (queryError) Is(target error) bool { return target == ErrInvalid }
