package events

import "time"

// GroupState sums up a group or an epoch.
type GroupState string

// The states of a group. An epoch is pending, scaling or stable.
const (
	StatePending  GroupState = "pending"  // not listed yet; of an epoch, no node made yet
	StateScaling  GroupState = "scaling"  // nodes are coming or going
	StateStable   GroupState = "stable"   // it is the size that it should be
	StateUpdating GroupState = "updating" // it has several epochs
	StateFailing  GroupState = "failing"  // its provider's last answer was an error, or it is held
)

// Status says what size a group is, and why.
type Status struct {
	Group    string     `json:"group"`
	Account  string     `json:"account"`
	Provider string     `json:"provider"`
	State    GroupState `json:"state"`
	// Served is false when no live worker has the group in its configuration.
	Served bool `json:"served"`
	// Held is set while scaler makes no change to the group's machines until somebody acts. LastError says why.
	Held bool `json:"held,omitempty"`
	// Condition says whether somebody should look at the group, and why. State alone does not.
	Condition Condition `json:"condition"`

	Min    int `json:"min"`
	Max    int `json:"max"`
	Base   int `json:"base"`
	Target int `json:"target"`
	// Size counts every node; Ready those that are ready and not on their way out.
	Size  int `json:"size"`
	Ready int `json:"ready"`
	Epoch int `json:"epoch"`

	// SingleUse is set if a node that a claim has held is deleted when it is freed.
	SingleUse bool `json:"singleUse,omitempty"`
	// MaxRemoval is the most nodes that a request may take unless it is forced, or 0 for any number.
	MaxRemoval int `json:"maxRemoval,omitempty"`
	// ChecksIn is set if new nodes are ready only once they have checked in.
	ChecksIn bool `json:"checksIn,omitempty"`
	// DrainVia is how nodes are asked about before they are deleted, if they are.
	DrainVia string       `json:"drainVia,omitempty"`
	Spares   SpareStatus  `json:"spares,omitzero"`
	Health   HealthStatus `json:"health,omitzero"`
	// Admins are the sources that may send anything, and act for others. The JSON leaves them out, as it does all rights.
	Admins []string `json:"-"`

	// Members is set for a pool, in its order of preference.
	Members []MemberStatus `json:"members,omitempty"`

	Epochs  []EpochStatus   `json:"epochs"`
	Nodes   []NodeStatus    `json:"nodes"`
	Claims  []ClaimStatus   `json:"claims"`
	Open    []RequestStatus `json:"open"`
	Pauses  []PauseStatus   `json:"pauses"`
	SoldOut []SoldOutStatus `json:"soldOut"`

	LastError *ErrorStatus `json:"lastError,omitempty"`
	NextTry   time.Time    `json:"nextTry,omitzero"`
	// Sequence is that of the last request read from the stream.
	Sequence uint64 `json:"sequence"`
	// Unread counts the requests after it, up to [MaxUnread], while the group is unserved or cannot be listed.
	Unread     int            `json:"unread,omitempty"`
	LastFailed *FailedRequest `json:"lastFailed,omitempty"`
}

// MaxUnread is where [Status.Unread] stops counting.
const MaxUnread = 100

// Condition is the judgement of a group's health.
type Condition struct {
	Healthy bool `json:"healthy"`
	// Word is unreadable, unserved, held, failing, degraded or short if it is not healthy, and else paused or its state.
	Word string `json:"word"`
	// Troubles has the worst first.
	Troubles []Trouble `json:"troubles,omitempty"`
}

// Trouble is one thing that is wrong with a group.
type Trouble struct {
	// Kind is for programs, and Message for people.
	Kind    string `json:"kind"`
	Message string `json:"message"`
	// Minor is set on one that leaves the group healthy.
	Minor bool `json:"minor,omitempty"`
}

// FailedRequest is the last request to end, if it failed. Dry runs, and those that were cancelled, superseded or forbidden, do not count.
type FailedRequest struct {
	// The gateway shows ID, Source and Message only to that source and to admins.
	ID      string    `json:"id,omitempty"`
	Source  string    `json:"source,omitempty"`
	Action  Action    `json:"action,omitempty"`
	Reason  Reason    `json:"reason"`
	Message string    `json:"message,omitempty"`
	At      time.Time `json:"at"`
}

// MemberStatus is one group of a pool.
type MemberStatus struct {
	Group string `json:"group"`
	// Nodes counts those that it has, or is making, for the pool's claims.
	Nodes int `json:"nodes"`
	// PassedOver is why it did not deliver the last time that it was its turn.
	PassedOver *ErrorStatus `json:"passedOver,omitempty"`
}

// SpareStatus counts the nodes that a group keeps ready for the next claim.
type SpareStatus struct {
	// Wanted is what the settings or a schedule ask for, as far as max leaves room.
	Wanted int `json:"wanted"`
	Ready  int `json:"ready"`
}

// HealthStatus is what is wrong with a group's nodes, and what keeps scaler from mending it.
type HealthStatus struct {
	// Unhealthy counts the nodes that are to be replaced, and Silent those of them that have stopped checking in.
	Unhealthy int `json:"unhealthy,omitempty"`
	Silent    int `json:"silent,omitempty"`
	// Braked is set while more are unhealthy than maxUnhealthy allows, so that none is replaced.
	Braked bool `json:"braked,omitempty"`
	// NoGateway is set while check-ins are overdue and no gateway passes any on. Silence does not count then.
	NoGateway bool `json:"noGateway,omitempty"`
	// Aged counts the nodes that are older than maxAge and not yet on their way out.
	Aged int `json:"aged,omitempty"`
	// FailedBoots counts the tries in a row whose nodes never became ready, or were unhealthy at once. Once those are
	// many, NextBoot is set: nodes that no request waits for are made only from then on, and one at a time.
	FailedBoots int       `json:"failedBoots,omitempty"`
	NextBoot    time.Time `json:"nextBoot,omitzero"`
	// FailedRemovals counts the nodes whose removal has failed, and is tried again.
	FailedRemovals int `json:"failedRemovals,omitempty"`
	// RollFailures counts the failed tries in a row to make a node while old epochs remain. RollHalted is set once a roll
	// has given up, until the next replace or epoch.
	RollFailures int  `json:"rollFailures,omitempty"`
	RollHalted   bool `json:"rollHalted,omitempty"`
}

// EpochStatus is one generation of a group's machines.
type EpochStatus struct {
	Epoch        int               `json:"epoch"`
	State        GroupState        `json:"state"`
	Count        int               `json:"count"`
	Ready        int               `json:"ready"`
	InstanceType string            `json:"instanceType,omitempty"`
	Details      map[string]string `json:"details,omitempty"`
}

// NodeStatus is one node and what it is there for.
type NodeStatus struct {
	Node
	// State is pending, ready, stopped, failed, missing, draining or removing.
	State string `json:"state"`
	Epoch int    `json:"epoch"`
	// Use is base, claim, incoming, spare, warm, leaving, or stranger for a node from outside that is not adopted yet.
	Use    string `json:"use"`
	Claim  string `json:"claim,omitempty"`
	Source string `json:"source,omitempty"`
	// Pool is set if the claim is one of that pool's.
	Pool      string `json:"pool,omitempty"`
	Protected bool   `json:"protected,omitempty"`
	// Surplus is set on a node that nobody holds or waits for, and whose removal has failed and is tried again.
	Surplus bool `json:"surplus,omitempty"`
	// CheckIn is awaited, heard or silent, for a node that checks in.
	CheckIn string `json:"checkIn,omitempty"`
	// Unhealthy is set on a node that is to be replaced for its health, and Aged on one that is older than maxAge.
	Unhealthy bool `json:"unhealthy,omitempty"`
	Aged      bool `json:"aged,omitempty"`
}

// ClaimStatus is one live claim.
type ClaimStatus struct {
	Name   string `json:"name"`
	Source string `json:"source"`
	// Count is what it asks for; Granted is less while it waits for room under max.
	Count     int       `json:"count"`
	Granted   int       `json:"granted"`
	Nodes     []string  `json:"nodes"`
	ExpiresAt time.Time `json:"expiresAt"`
	Reason    string    `json:"reason,omitempty"`

	// Pool is set on a group's share of that pool's claim.
	Pool    string            `json:"pool,omitempty"`
	Labels  map[string]string `json:"labels,omitempty"`
	Partial bool              `json:"partial,omitempty"`
	// Priority is its source's.
	Priority int `json:"priority,omitempty"`
}

// RequestStatus is a request that has been read and has no result yet.
type RequestStatus struct {
	ID         string    `json:"id"`
	Source     string    `json:"source"`
	Action     Action    `json:"action"`
	Sequence   uint64    `json:"sequence"`
	WaitingFor string    `json:"waitingFor"`
	Attempts   int       `json:"attempts"`
	Deadline   time.Time `json:"deadline,omitzero"`
}

// PauseStatus is one pause in force.
type PauseStatus struct {
	Direction Direction `json:"direction,omitempty"`
	Source    string    `json:"source"`
	Reason    string    `json:"reason,omitempty"`
	Since     time.Time `json:"since"`
	Until     time.Time `json:"until,omitzero"`
}

// SoldOutStatus is a spec that is passed over for a while.
type SoldOutStatus struct {
	Spec  string    `json:"spec"`
	Until time.Time `json:"until"`
}

// ErrorStatus is the last thing that went wrong with a group's provider.
type ErrorStatus struct {
	Reason  Reason    `json:"reason"`
	Message string    `json:"message"`
	At      time.Time `json:"at"`
}
