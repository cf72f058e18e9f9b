package providers

import (
	"errors"
	"fmt"
	"time"
)

// Kind tells the worker what to do about an error.
type Kind string

// The kinds of error. An error that is not an [*Error] counts as Unknown.
const (
	// Unknown: the call may or may not have taken effect. The same step is sent again.
	Unknown Kind = "unknown"
	// Throttled: the account must slow down. The same step is sent again, and no attempt is used up.
	Throttled Kind = "throttled"
	// Busy: the group or node cannot take the call yet. The same step is sent again, and no attempt is used up.
	Busy Kind = "busy"
	// Transient: the call definitely failed, and a new step may succeed.
	Transient Kind = "transient"
	// OutOfStock: the spec is sold out. The next fallback is tried, or the same spec later.
	OutOfStock Kind = "out_of_stock"
	// Quota: the account has reached a limit of the cloud's, or has no money. Requests fail at once.
	Quota Kind = "quota"
	// Auth: the credential is wrong or not allowed to do this. Requests fail at once.
	Auth Kind = "auth"
	// Permanent: the call will fail until somebody changes something. Requests fail at once.
	Permanent Kind = "permanent"
)

// Error is a classified error.
type Error struct {
	Kind Kind
	Err  error
	// RetryAfter is the cloud's own hint on how long to wait, or zero.
	RetryAfter time.Duration
}

// Errorf returns an error of the given kind, formatted as by fmt.Errorf.
func Errorf(kind Kind, format string, args ...any) *Error {
	return &Error{Kind: kind, Err: fmt.Errorf(format, args...)}
}

func (e *Error) Error() string {
	if e.Err == nil {
		return string(e.Kind)
	}
	return e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// KindOf returns the kind of err, or "" if err is nil.
func KindOf(err error) Kind {
	if err == nil {
		return ""
	}
	if classified, ok := errors.AsType[*Error](err); ok && classified.Kind != "" {
		return classified.Kind
	}
	return Unknown
}

// RetryAfter returns the cloud's hint on how long to wait after err, or zero.
func RetryAfter(err error) time.Duration {
	if classified, ok := errors.AsType[*Error](err); ok {
		return classified.RetryAfter
	}
	return 0
}

type specError struct{ error }

func (e specError) Unwrap() error { return e.error }

// OfSpec marks a definite refusal as concerning only the spec that was tried: a retired type, or a full placement
// group. The worker then tries the next fallback, and goes by the error's kind once none is left.
func OfSpec(err error) error {
	if err == nil {
		return nil
	}
	return specError{err}
}

// ConcernsSpec reports whether another spec may succeed where err was the answer: it is OutOfStock, or from [OfSpec].
func ConcernsSpec(err error) bool {
	_, marked := errors.AsType[specError](err)
	return marked || KindOf(err) == OutOfStock
}
