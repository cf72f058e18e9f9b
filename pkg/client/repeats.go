package client

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// patience bounds a read that only adds to what a receipt says.
	patience          = 2 * time.Second
	concurrentLookups = 32
)

// markRepeats looks for earlier requests with the receipts' ids, as far as it quickly can. Workers decide what
// is a repeat; this only tells the sender sooner.
func (c *Client) markRepeats(ctx context.Context, receipts []*Receipt) {
	if len(receipts) == 0 || c.connected() != nil {
		return
	}
	if deadline, ok := ctx.Deadline(); ok {
		// Half of the caller's time is kept for publishing.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	lookUpEach(ctx, receipts, c.markAnswered)
}

// lookUpEach gives up on all the items once one of them has run out of patience.
func lookUpEach[T any](ctx context.Context, items []T, lookUp func(context.Context, T)) {
	lookups, ctx := errgroup.WithContext(ctx)
	lookups.SetLimit(concurrentLookups)
	for _, item := range items {
		if ctx.Err() != nil {
			break
		}
		lookups.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			lookUp(ctx, item)
			return ctx.Err()
		})
	}
	_ = lookups.Wait()
}

func (c *Client) markAnswered(ctx context.Context, receipt *Receipt) {
	c.resultAccess.of(receipt.Source).try(ctx, func() error {
		result, err := c.readResult(ctx, receipt.key())
		if err == nil {
			receipt.Repeat, receipt.Conflict = true, result.Fingerprint != receipt.Fingerprint
		}
		return err
	})
}
