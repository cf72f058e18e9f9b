// Package providers is the interface between scaler and whatever makes machines.
//
// A provider tries each call once, obeys its context and classifies its errors (see [Kind]). Retries,
// ordering and durability are the worker's job. Package providertest holds the suite that every provider passes.
package providers

import (
	"context"
	"time"
)

// Provider drives the node groups of one account. Its methods are called concurrently, from several processes.
// Errors reach logs and results, so they must hold no credential, signed URL or user data.
type Provider interface {
	// Observe returns every member of the group, from a read that began after the call did, or an error:
	// never part of the list. The list may lag writes by up to the account's SettleTime.
	// Following holds the accepted steps whose receipts had a Ref and whose nodes have not all appeared.
	Observe(ctx context.Context, group Group, following []Followed) (Observation, error)

	// Grow asks for the step's nodes. It need not wait for them to boot. A step is sent again, unchanged, after
	// an error of kind Unknown, Throttled or Busy and after a crash; a repeat must add no further nodes.
	// With an error of any other kind, the receipt lists all the nodes that the step did make.
	Grow(ctx context.Context, group Group, step GrowStep) (GrowReceipt, error)

	// Remove starts deleting exactly the step's nodes and lowers any count that the cloud keeps, once for each.
	// A node that is gone, going or no member of the group is skipped without error.
	Remove(ctx context.Context, group Group, step RemoveStep) (RemoveReceipt, error)
}

// Withdrawer is offered by every provider whose cloud keeps a count of machines: see [Capabilities.KeepsCount].
// The worker has one unanswered step at a time on such a group, and credits new nodes that
// name no step to its oldest open one.
type Withdrawer interface {
	// Withdraw lowers the cloud's count towards step.Total, but never so far that a machine is deleted.
	Withdraw(ctx context.Context, group Group, step WithdrawStep) error
}

// Templater is offered by a provider that can tell what a new node of group.Spec would look like.
type Templater interface {
	Template(ctx context.Context, group Group) (Template, error)
}

// Checker is offered by a provider that can tell, without making a machine, whether group.Spec could make one.
type Checker interface {
	// Check changes nothing. It fails if the spec cannot work, and warns of what is about to stop working.
	Check(ctx context.Context, group Group) (warnings []string, err error)
}

// Watcher is offered by a provider whose cloud warns before it takes a machine back.
type Watcher interface {
	// Watch passes each warning to tell, until ctx ends or it fails; it is then called again. Every worker watches, and
	// a warning need reach only one. It must not be forgotten until tell has returned nil, and may be told twice.
	// An account that gets no warnings returns nil at once.
	Watch(ctx context.Context, tell func(context.Context, Interruption) error) error
}

// Interruption is a warning that the cloud is about to take a machine back.
type Interruption struct {
	Group string `json:"group"`
	ID    string `json:"id"`
}

// Group names a node group and says how its machines are made.
type Group struct {
	Name string
	// Spec is the group's spec; in Grow, Template and Check it may be one of its fallbacks. So it may in Observe,
	// after an error that [ConcernsSpec].
	Spec Values
}

// State is where a node is in its life.
type State string

// The states of a node.
const (
	Pending  State = "pending"  // on its way to Ready
	Ready    State = "ready"    // in service
	Stopped  State = "stopped"  // exists, but will not serve until somebody acts: powered off, on standby
	Failed   State = "failed"   // will never serve
	Removing State = "removing" // on its way out
)

// Node is one machine.
type Node struct {
	ID           string
	Name         string
	ProviderID   string // as in a Kubernetes Node's spec.providerID
	Addresses    []string
	Zone         string
	InstanceType string
	CreatedAt    time.Time
	State        State
	// Step is the key of the step that made the node, where the cloud can tell.
	Step string
	// Slot is its place among that step's nodes, from 0. A provider with [Capabilities.OwnUserData] sets it wherever it sets Step.
	Slot int
	// Price is the cost of an hour, where the cloud tells. It counts in a group that has no price of its own.
	Price float64
	// Protected is set when the cloud itself guards the node against removal.
	Protected bool
	// Err says why a Failed node failed, where the cloud can tell.
	Err error
}

// Observation is a complete list of a group.
type Observation struct {
	Nodes []Node
	// Undelivered is capacity that a counting cloud is still trying to deliver and that Nodes does not show.
	Undelivered int
	// Ahead is by how many the nodes that are not Removing outnumber a counting cloud's count, as they do while it
	// launches a machine ahead of the one that it replaces.
	Ahead int
	// Interrupted has the ids of the machines that the cloud has taken back lately, or is about to, be they in Nodes or not.
	Interrupted []string
	// Ended reports the followed steps that the cloud has finished or failed.
	Ended []Ending
	// Bounds are the cloud's own limits on the group's size, if it has any.
	Bounds *Bounds
	// Revision names what the cloud makes new machines from, where that is not in the spec: a launch
	// template's version, for example. A change opens an epoch.
	Revision string
	// Details are shown in the group's status: the scaling group's id, for example.
	Details map[string]string
	// Warnings say what in the cloud's own settings keeps the group from working as its owner would expect.
	// They are logged when they change, and shown by a check.
	Warnings []string
}

// Bounds are inclusive limits on a group's size.
type Bounds struct {
	Min int `json:"min"`
	Max int `json:"max"`
}

// GrowStep is one request for new nodes. Its fields never change between sends, except Resend and CheckIn.
type GrowStep struct {
	// Key is unique to the step: at most 24 lower-case letters, digits and inner hyphens.
	Key   string
	Count int
	// Total is the size that a counting cloud should have afterwards, not counting nodes on their way out.
	// Grow never lowers a count: if the cloud's is already that high, it succeeds and changes nothing.
	Total int
	// Resend is set when an earlier send may have taken effect.
	Resend bool
	// CheckIn is set if the group's nodes check in, which needs [Capabilities.OwnUserData].
	CheckIn *CheckIn
}

// CheckIn is what a step's machines need to check in.
type CheckIn struct {
	URL string
	// Tokens has one for each slot. They are secrets, for the machine alone. Another worker's send of the step has
	// others, and a machine may keep whichever it was made with.
	Tokens []string
}

// Token returns the token of the machine in a slot, or "" if c is nil or has none for it.
func (c *CheckIn) Token(slot int) string {
	if c == nil || slot < 0 || slot >= len(c.Tokens) {
		return ""
	}
	return c.Tokens[slot]
}

// GrowReceipt says what a GrowStep has made so far.
type GrowReceipt struct {
	// Nodes are the step's nodes, including those from earlier sends, if the cloud names them at once.
	Nodes []Node
	// Ref is whatever Observe needs to follow a step whose nodes come later: an activity id, for example.
	Ref string
}

// Followed is an accepted step whose nodes have not all appeared.
type Followed struct {
	Step GrowStep
	Ref  string
}

// Ending is the cloud's last word on a followed step.
type Ending struct {
	Key string
	// Made is how many nodes the step made and kept, listed yet or not; zero if the cloud cannot tell.
	Made int
	// Err says why the rest did not come. It is nil if the step was carried out in full.
	Err error
}

// RemoveStep is one request to delete nodes.
type RemoveStep struct {
	// Key is unique to the step, and shaped like a GrowStep's.
	Key string
	// IDs are the nodes to delete.
	IDs []string
}

// RemoveReceipt says how a RemoveStep that returned no error went.
type RemoveReceipt struct {
	// Refused holds, by node id, the classified error for each node that is not on its way out.
	Refused map[string]error
	// Absent lists the nodes that a counting cloud had lost or was removing already, so that this call did not lower
	// its count for them.
	Absent []string
}

// WithdrawStep is one request to give up undelivered capacity.
type WithdrawStep struct {
	// Key is unique to the step, and shaped like a GrowStep's.
	Key string
	// Total is the size that is still wanted, not counting nodes on their way out.
	Total int
}

// Template describes a node that does not exist yet. Zero means not known.
type Template struct {
	InstanceType string            `json:"instanceType,omitempty"`
	MilliCPU     int64             `json:"milliCPU,omitempty"`
	MemoryBytes  int64             `json:"memoryBytes,omitempty"`
	GPU          int64             `json:"gpu,omitempty"`
	Pods         int64             `json:"pods,omitempty"`
	Labels       map[string]string `json:"labels,omitempty"`
	// Taints are written key=value:Effect.
	Taints []string `json:"taints,omitempty"`
	// Resources are all others that pods may ask for, such as ephemeral-storage, as Kubernetes quantities.
	Resources map[string]string `json:"resources,omitempty"`
	// Faults say, for people, what could not be read and is left out. The rest holds.
	Faults []string `json:"faults,omitempty"`
}
