package main

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scaler/scaler/pkg/providers"
)

func TestOnlineTimeoutLeavesOutTheWaitForTheRateLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate, began := pace(providers.RateLimit{PerSecond: 0.125, Burst: 2}), time.Now()
		ctx, cancel := withStopwatch(t.Context(), time.Second)
		defer cancel()
		for range 4 {
			if err := gate(ctx); err != nil {
				t.Fatal(err)
			}
		}
		<-ctx.Done()
		if took := time.Since(began); took != 17*time.Second || !errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
			t.Errorf("ended after %s with %v", took, context.Cause(ctx))
		}
	})
}
