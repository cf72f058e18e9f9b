// Package simkit is what the cloud simulators share: a loopback server that logs, rations and disturbs requests,
// and the interface through which tests and demos drive any of them.
//
// A simulator implements [API], embeds the [Server] that [Start] returns for it, and adds the rest of [Cloud].
package simkit

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/providers"
)

// Unlimited is the stock of a group that never sells out.
const Unlimited = -1

// ErrUnsupported is returned for what a cloud does not have, such as bounds on a group.
var ErrUnsupported = errors.ErrUnsupported

// Cloud is a running simulator with one account. It is safe for concurrent use. Groups go by scaler's names for
// them. A new one has no boot time, delete time, list lag or rate limit, and unlimited stock.
type Cloud interface {
	Front

	// Provider is the name of the driver that speaks this API.
	Provider() string
	// Account returns the driver's own keys, without provider and endpoint. They name files that hold the dummy
	// credentials (see [Server.SecretFile]), so that simulators can run side by side in one process.
	Account() providers.Values
	// Env returns the same credentials under the driver's usual variables, as NAME=value.
	Env() []string
	// Secrets are what must reach no error, log or event: credentials, key ids and user data.
	Secrets() []string
	// Revoke makes the cloud reject the credential from now on.
	Revoke()

	// AddGroup makes an empty group with room for 2,000 machines.
	AddGroup(group string)
	// Spec returns the spec of a group that was added.
	Spec(group string) providers.Values
	// Missing returns an account with a good credential and a spec that together name nothing in this cloud:
	// an unknown scaling group, or where there are no groups, an unknown project.
	Missing() (account, spec providers.Values)

	// Inventory returns the ids of the group's machines, oldest first, with the booting ones and without those
	// on their way out. It does not lag.
	Inventory(group string) []string
	// History tells what has happened to the group, through the API or outside it.
	History(group string) History

	// AddOutside makes count ready machines as a person at the console would, and returns their ids.
	AddOutside(group string, count int) []string
	// DeleteOutside deletes a machine at once, as a person at the console would.
	DeleteOutside(group, id string)
	// Protect sets or lifts the cloud's own guard against a machine's removal.
	Protect(group, id string, protected bool)
	// SetBounds sets the cloud's own limits on the group's size, or returns [ErrUnsupported].
	SetBounds(group string, bounds providers.Bounds) error
	// SetStock lets the group get at most left more machines, or [Unlimited].
	SetStock(group string, left int)

	// SetBootTime sets how long a new machine takes to become ready.
	SetBootTime(time.Duration)
	// SetDeleteTime sets how long a deleted machine is still listed, as on its way out.
	SetDeleteTime(time.Duration)
	// SetListLag sets how long a new machine is missing from lists.
	SetListLag(time.Duration)
	// PageSize is the most machines that one page of the driver's lists holds.
	PageSize() int
	// SetPageSize caps the pages of machine lists, whatever size a request asks for.
	SetPageSize(int)
}

// Replacer is a cloud that replaces machines by itself. No way moves the count that it keeps.
type Replacer interface {
	Cloud
	// FailHealthCheck shows a machine as unhealthy, as it is for a while before the cloud replaces it.
	FailHealthCheck(group, id string)
	// Interrupt takes a machine away, as a failed health check or the end of a Spot instance does. The cloud then
	// launches another, when it has stock.
	Interrupt(group, id string)
	// LaunchAhead launches a machine's successor, as zone rebalancing or an instance refresh does. Until finish takes
	// the old one away, the group is above its count.
	LaunchAhead(group, id string) (finish func())
}

// Front is the part of [Cloud] that an embedded [Server] supplies.
type Front interface {
	URL() string
	Close()
	Calls() []Call
	SetRateLimit(providers.RateLimit)
	Inject(Fault) *Injection
	SetHook(func(Call, Moment))
}

// History is the life of a group so far. A simulator keeps one for each group, under its own lock.
type History struct {
	// Made and Deleted are machine ids in order of time. A machine counts as deleted once it is on its way out.
	Made, Deleted []string
	// MadeAt and DeletedAt say when, by id.
	MadeAt, DeletedAt map[string]time.Time
	// Peak is the most machines that the inventory has held at once.
	Peak int
}

// Add records a new machine.
func (h *History) Add(id string) {
	if h.MadeAt == nil {
		h.MadeAt = map[string]time.Time{}
	}
	h.Made, h.MadeAt[id] = append(h.Made, id), time.Now()
	h.Peak = max(h.Peak, len(h.Made)-len(h.Deleted))
}

// Delete records that a machine is on its way out. A repeat changes nothing.
func (h *History) Delete(id string) {
	if h.DeletedAt == nil {
		h.DeletedAt = map[string]time.Time{}
	}
	if !slices.Contains(h.Deleted, id) {
		h.Deleted, h.DeletedAt[id] = append(h.Deleted, id), time.Now()
	}
}

// Clone returns a copy that shares no memory with h.
func (h *History) Clone() History {
	return History{slices.Clone(h.Made), slices.Clone(h.Deleted), maps.Clone(h.MadeAt), maps.Clone(h.DeletedAt), h.Peak}
}
