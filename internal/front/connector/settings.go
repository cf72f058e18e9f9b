package connector

import "time"

// Settings are what every kind of connector has.
type Settings struct {
	// Name is its source, and Group may be a pool.
	Name, Group string
	// Kind is the first line of its machines' bootstrap data, by which they choose a runner.
	Kind string
	// Namespace is that of the workers. It only tells this installation's runners from another's.
	Namespace string
	// Max bounds the claim.
	Max int
	// Poll is the time between two reads of the demand, if nothing prompts one sooner.
	Poll time.Duration
	// ShrinkDelay is how long the claim stays above the demand. A runner whose job is over says done within it.
	ShrinkDelay time.Duration
	// IdleTimeout is how long a claimed machine may be without a job.
	IdleTimeout time.Duration
}
