package client_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
)

func TestLastFailedReadsLittleMoreThanItReturns(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	failed := map[string][]string{}
	for n, run := range []struct {
		group   string
		outcome events.Outcome
		count   int
	}{
		{"cpu", events.Failed, 2}, {"gpu", events.Failed, 3000}, {"gpu", events.Completed, 1500}, {"gpu", events.Failed, 2}, {"cpu", events.Failed, 1},
	} {
		receipts := make([]client.Receipt, run.count)
		for i := range receipts {
			receipts[i] = client.Receipt{Group: run.group, ID: fmt.Sprint(n, "-", i)}
			if run.outcome == events.Failed {
				failed[""], failed[run.group] = append(failed[""], receipts[i].ID), append(failed[run.group], receipts[i].ID)
			}
		}
		b.answer(run.outcome, receipts...)
	}
	for _, group := range []string{"", "gpu", "cpu", "none"} {
		for _, limit := range []int{0, 1, 3, 4, 1000, math.MaxInt} {
			heard := b.conn.Stats().InMsgs
			results, older, err := b.client.LastFailed(bounded(t), client.Filter{Group: group}, limit)
			heard = b.conn.Stats().InMsgs - heard
			var ids []string
			for _, result := range results {
				ids = append(ids, result.ID)
			}
			wantOlder := max(len(failed[group])-limit, 0)
			if err != nil || older != wantOlder || !slices.Equal(ids, failed[group][wantOlder:]) || heard > uint64(len(ids))+400 {
				t.Errorf("the last %d of %q: %d results and %d older, in %d messages: %v", limit, group, len(ids), older, heard, err)
			}
		}
	}
}
