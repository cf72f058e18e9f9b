package turn

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// Cause is why something failed, as a result says it.
type Cause struct {
	Reason  events.Reason `json:"reason"`
	Message string        `json:"message"`
}

// Because formats a cause.
func Because(reason events.Reason, format string, args ...any) *Cause {
	return &Cause{reason, fmt.Sprintf(format, args...)}
}

// Failure is a provider's error, as the core needs it.
type Failure struct {
	Cause
	Kind providers.Kind
	// Hint is how long the cloud asked to be left alone.
	Hint time.Duration
	// OfSpec is set if the call is over and another spec may fare better.
	OfSpec bool
}

// FailureOf is nil for no error.
func FailureOf(err error) *Failure {
	if err == nil {
		return nil
	}
	f := &Failure{Cause: Cause{events.ProviderError, Clip(err.Error())}, Kind: providers.KindOf(err), Hint: providers.RetryAfter(err)}
	f.OfSpec = f.Definite() && providers.ConcernsSpec(err)
	switch f.Kind {
	case providers.OutOfStock:
		f.Reason = events.OutOfStock
	case providers.Quota:
		f.Reason = events.Quota
	case providers.Auth:
		f.Reason = events.Auth
	}
	return f
}

// Transient is a failure that scaler itself has noticed, and that another try may not meet.
func Transient(format string, args ...any) *Failure {
	return FailureOf(providers.Errorf(providers.Transient, format, args...))
}

// Passing reports whether the failure is only a matter of waiting, and so uses up no attempt.
func (f *Failure) Passing() bool { return f.Kind == providers.Throttled || f.Kind == providers.Busy }

// Definite reports whether the call is over, so that a new try needs a new key.
func (f *Failure) Definite() bool { return !f.Passing() && f.Kind != providers.Unknown }

// Fatal reports whether trying again is no use.
func (f *Failure) Fatal() bool {
	return f.Kind == providers.Quota || f.Kind == providers.Auth || f.Kind == providers.Permanent
}

// Note makes a cause the group's last error.
func (t *Turn) Note(cause Cause) {
	t.LastError = &events.ErrorStatus{Reason: cause.Reason, Message: cause.Message, At: t.Now}
}

// Tries is the state of a backoff.
type Tries struct {
	Failures int       `json:"failures,omitempty"`
	FailedAt time.Time `json:"failedAt,omitzero"`
	NextTry  time.Time `json:"nextTry,omitzero"`
}

// BackOff counts a failure and sets the next try.
func (t *Turn) BackOff(tries *Tries, f *Failure) {
	*tries = Tries{Failures: tries.Failures + 1, FailedAt: t.Now, NextTry: t.Now.Add(t.Delay(tries.Failures+1, f))}
}

// Delay is the wait after the nth failure in a row: it doubles each time, less a jitter of up to a quarter.
func (t *Turn) Delay(n int, f *Failure) time.Duration {
	retry := t.Settings.Retry
	if f.Kind == providers.Busy {
		retry.Max = min(retry.Max, max(retry.Initial, 5*t.Settings.PollInterval))
	}
	wait := min(math.Ldexp(float64(retry.Initial), n-1), float64(retry.Max))
	return max(time.Duration(wait)-time.Duration(t.Random.Float64()*wait/4), f.Hint)
}

// maxText bounds the free text that the record keeps.
const maxText = 300

// Clip shortens somebody else's text.
func Clip(text string) string {
	if len(text) > maxText {
		text = text[:maxText] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

// Nodes is a number of nodes in words.
func Nodes(n int) string {
	if n == 1 {
		return "1 node"
	}
	return strconv.Itoa(n) + " nodes"
}
