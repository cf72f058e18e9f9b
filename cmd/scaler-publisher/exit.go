package main

import (
	"errors"
	"fmt"

	"github.com/scaler/scaler/internal/front/cli"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
)

const (
	exitFailed   = 1
	exitUsage    = 2
	exitUnknown  = 3
	exitConflict = 4
)

func exitf(code int, format string, args ...any) error {
	return cli.ExitError{Code: code, Err: fmt.Errorf(format, args...)}
}

// exitFor gives an error from the client its code: whatever is not the input's fault leaves the outcome unknown.
func exitFor(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, client.ErrInvalid), errors.Is(err, client.ErrUnknownGroup):
		return cli.ExitError{Code: exitUsage, Err: err}
	default:
		return cli.ExitError{Code: exitUnknown, Err: err}
	}
}

// exitForOutcome adds no message, because the result has been printed.
func exitForOutcome(result events.Result) error {
	if result.Outcome == events.Completed {
		return nil
	}
	return cli.ExitError{Code: exitFailed}
}
