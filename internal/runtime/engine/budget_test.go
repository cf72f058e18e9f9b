package engine

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/config"
	"github.com/scaler/scaler/internal/runtime/accounts"
	"github.com/scaler/scaler/pkg/providers"
)

func TestAThrottledGroupHoldsItsAccountBack(t *testing.T) {
	const hint = 500 * time.Millisecond
	r := newRig(t)
	var once sync.Once
	r.cloud.beforeGrow = func(context.Context, string, providers.GrowStep) (err error) {
		once.Do(func() { err = &providers.Error{Kind: providers.Throttled, RetryAfter: hint} })
		return err
	}
	r.start(configOf(plainAccount, "max: 5, retry: {attempts: 1}", "g", "h"))
	r.send("g", add("first", 1))
	r.awaitLog(`"kind":"throttled"`)
	r.send("h", add("second", 1))
	r.expect("first", "")
	r.expect("second", "")
	calls := r.cloud.growCalls()
	if gap := calls[1].at.Sub(calls[0].at); gap < hint {
		t.Errorf("the next call came after %s", gap)
	}
}

func TestWaitingForBudgetUsesNoAttemptsAndFollowsTheConfiguration(t *testing.T) {
	r := newRig(t)
	const settings = "max: 5, callTimeout: 100ms, retry: {attempts: 1}"
	w := r.start(configOf(plainAccount+", rateLimit: {perSecond: 0.0001}", settings, "g"))
	opened := w.accounts.Load().Config.Accounts["a"]
	r.cloud.with(func() {
		r.cloud.beforeGrow = func(ctx context.Context, _ string, _ providers.GrowStep) error {
			if w.admit(ctx, opened) != nil {
				// The kind is lost, as in an SDK that keeps only an error's text.
				return context.DeadlineExceeded
			}
			return nil
		}
	})
	// This takes the one slot that there is for hours.
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	_ = w.admit(ctx, opened)
	r.send("g", add("patient", 1))
	r.awaitGrows(3)
	if r.stored("patient") != nil {
		t.Fatal("the request ended while it waited for budget")
	}

	cfg, err := config.Parse([]byte(configOf(plainAccount, settings, "g")), "", r.cloud.drivers())
	must(t, err)
	reloaded, err := accounts.Open(cfg, w.admit)
	must(t, err)
	w.accounts.Store(reloaded)
	r.expect("patient", "")
	r.expectSize("g", 1)
}
