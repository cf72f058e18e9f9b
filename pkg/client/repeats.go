package client

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
)

const (
	// patience bounds a read that only adds to what a receipt says.
	patience          = 2 * time.Second
	concurrentLookups = 32
)

// markRepeats looks for earlier requests with the receipts' ids, as far as it quickly can. Workers decide what
// is a repeat; this only tells the sender sooner. It looks at open requests first because they turn into results.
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
	byGroup := map[string][]*Receipt{}
	for _, receipt := range receipts {
		byGroup[receipt.Group] = append(byGroup[receipt.Group], receipt)
	}
	var groups [][]*Receipt
	for _, members := range byGroup {
		groups = append(groups, members)
	}
	lookUpEach(ctx, groups, c.markOpen)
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
		var result events.Result
		err := errNoLeader
		// A user who may not read records is spared a second refusal.
		if c.stateAccess.granted.Load() {
			result, err = c.readLeader(ctx, jsapi.Query{LastFor: c.namespace.ResultFilter(receipt.key()), Unchecked: true})
		}
		if errors.Is(err, errNoLeader) {
			result, err = c.readAnyReplica(ctx, receipt.key(), 1)
		}
		if err == nil {
			receipt.Repeat, receipt.Conflict = true, result.Fingerprint != receipt.Fingerprint
		}
		return err
	})
}

// markOpen takes receipts of one group.
func (c *Client) markOpen(ctx context.Context, receipts []*Receipt) {
	c.stateAccess.try(ctx, func() error {
		group, err := readState(ctx, c, getCall, func(ctx context.Context) (*status.Group, error) {
			return c.reader.Stored(ctx, receipts[0].Group, status.Requests)
		})
		if group == nil {
			return err
		}
		pending := group.Pending()
		for _, receipt := range receipts {
			if first := pending[receipt.key()]; first != nil {
				receipt.Repeat, receipt.Conflict = true, first.Fingerprint != receipt.Fingerprint
			}
		}
		return nil
	})
}
