package group

import (
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// failure is a provider's error, as the machine needs it.
type failure struct {
	Cause
	kind providers.Kind
	hint time.Duration
	// ofSpec is set if the call is over and another spec may fare better.
	ofSpec bool
}

func failureOf(err error) *failure {
	if err == nil {
		return nil
	}
	f := &failure{Cause: Cause{events.ProviderError, clip(err.Error())}, kind: providers.KindOf(err), hint: providers.RetryAfter(err)}
	f.ofSpec = f.definite() && providers.ConcernsSpec(err)
	switch f.kind {
	case providers.OutOfStock:
		f.Reason = events.OutOfStock
	case providers.Quota:
		f.Reason = events.Quota
	case providers.Auth:
		f.Reason = events.Auth
	}
	return f
}

// passing reports whether the failure is only a matter of waiting, and so uses up no attempt.
func (f *failure) passing() bool { return f.kind == providers.Throttled || f.kind == providers.Busy }

// definite reports whether the call is over, so that a new try needs a new key.
func (f *failure) definite() bool { return !f.passing() && f.kind != providers.Unknown }

// fatal reports whether trying again is no use.
func (f *failure) fatal() bool {
	return f.kind == providers.Quota || f.kind == providers.Auth || f.kind == providers.Permanent
}

func (d *decision) noteFailure(f *failure) {
	d.LastError = &events.ErrorStatus{Reason: f.Reason, Message: f.Message, At: d.now}
}

// backOff counts a failure and sets the next try.
func (d *decision) backOff(tries *Tries, f *failure) {
	tries.Failures++
	tries.FailedAt = d.now
	tries.NextTry = d.now.Add(d.delay(tries.Failures, f))
}

// delay is the wait after the nth failure in a row. The library's own jitter is off, as its source is global.
func (d *decision) delay(n int, f *failure) time.Duration {
	retry := d.Settings.Retry
	if f.kind == providers.Busy {
		retry.Max = min(retry.Max, max(retry.Initial, 5*d.Settings.PollInterval))
	}
	policy := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(retry.Initial), backoff.WithMaxInterval(retry.Max), backoff.WithMultiplier(2),
		backoff.WithRandomizationFactor(0), backoff.WithMaxElapsedTime(0), backoff.WithClockProvider(stoppedClock(d.now)),
	)
	wait := policy.NextBackOff()
	for range min(n-1, 62) {
		wait = policy.NextBackOff()
	}
	return max(d.jitter(wait), f.hint)
}

// jitter shortens a wait by up to a quarter.
func (d *decision) jitter(wait time.Duration) time.Duration {
	return wait - time.Duration(d.random.Float64()*float64(wait)/4)
}

type stoppedClock time.Time

func (c stoppedClock) Now() time.Time { return time.Time(c) }

// maxText bounds the free text that the record keeps.
const maxText = 300

func clip(text string) string {
	if len(text) > maxText {
		text = text[:maxText] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

func plural(nodes int) string {
	if nodes == 1 {
		return "1 node"
	}
	return strconv.Itoa(nodes) + " nodes"
}
