// Package connector turns a CI system's jobs into one claim, and its machines into single-use runners. It reaches scaler
// through pkg/client alone. A kind of CI system adds only its protocol, as a [System].
package connector

import (
	"context"
	"errors"
)

// System is a CI system's protocol. Its methods are called at once, and from several gateways. No error quotes a credential.
type System interface {
	// Demand counts the jobs that wait for one of these runners or run on one. In any doubt it fails: an error
	// changes nothing, and a wrong zero gives machines back.
	Demand(ctx context.Context) (int, error)
	// Runners lists those with a name, or all if it is empty. It fails unless the list is whole.
	Runners(ctx context.Context, name string) ([]Runner, error)
	// Register makes a runner that takes one job, and returns what its machine needs to be that runner and no more.
	Register(ctx context.Context, name string) ([]byte, error)
	// Remove takes a runner out, so that it gets no job. It succeeds if the runner is gone already, and fails with
	// [ErrBusy] if it has a job.
	Remove(ctx context.Context, runner Runner) error
	// Check names a wrong URL, scope or permission. It changes nothing that a running connector would notice.
	Check(ctx context.Context) error
}

// Listener is a [System] that has to keep a line open to know its demand.
type Listener interface {
	// Listen calls prompt whenever demand may have changed, until ctx ends.
	Listen(ctx context.Context, prompt func())
}

// Runner is a CI system's record of one machine.
type Runner struct {
	ID   int64
	Name string
	// Online is set if the CI system is known to hear from it.
	Online bool
	// Stalled is set if it is online and has no job, though one waits that it could take. A list by name may leave it out.
	Stalled bool
}

var (
	// ErrBusy means that a runner has a job.
	ErrBusy = errors.New("the runner has a job")
	// ErrStandby means that another gateway reads the demand, so that this one need not.
	ErrStandby = errors.New("another gateway reads the demand")
)
