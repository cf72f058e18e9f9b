package client

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/history"
	"github.com/scaler/scaler/pkg/events"
)

// ResultsQuery picks a page of results.
type ResultsQuery struct {
	Filter
	// Since leaves out older results.
	Since time.Time
	// Limit is the size of a page. Zero means 50.
	Limit int
	// Before is the next that the page before this one came with.
	Before uint64
}

// Results returns completed and failed results, newest first. Next is zero if there are no more.
func (c *Client) Results(ctx context.Context, query ResultsQuery) (results []events.Result, next uint64, err error) {
	page, err := c.past.Results(ctx, history.ResultQuery{
		Group: query.Group, Source: query.Source, Since: query.Since, Before: query.Before, Limit: cmp.Or(max(query.Limit, 0), history.DefaultResults),
	})
	if err != nil {
		return nil, 0, fmt.Errorf("list results: %w", invalid(err))
	}
	return page.Results, page.Next, nil
}

// Failed yields the failed results that are stored when it starts, oldest first. An error ends it.
func (c *Client) Failed(ctx context.Context, filter Filter) iter.Seq2[events.Result, error] {
	return func(yield func(events.Result, error) bool) {
		for result, err := range c.past.AllResults(ctx, filter.Group, filter.Source, events.Failed) {
			if err != nil {
				err = fmt.Errorf("list failed requests: %w", invalid(err))
			}
			if !yield(result, err) {
				return
			}
		}
	}
}

// LastFailed returns the newest limit of what [Client.Failed] yields, oldest first, and counts the older ones
// without reading them.
func (c *Client) LastFailed(ctx context.Context, filter Filter, limit int) (results []events.Result, older int, err error) {
	page, err := c.past.Results(ctx, history.ResultQuery{Group: filter.Group, Source: filter.Source, Outcome: events.Failed, Limit: limit})
	if err != nil {
		return nil, 0, fmt.Errorf("list failed requests: %w", invalid(err))
	}
	slices.Reverse(page.Results)
	return page.Results, page.Older, nil
}
