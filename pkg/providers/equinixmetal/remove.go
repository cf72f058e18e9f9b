package equinixmetal

import (
	"context"
	"net/http"
	"regexp"
	"slices"
	"sync"

	"github.com/packethost/packngo"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

// listFrom is the size of step from which one list is the cheaper way to learn which devices are provisioning.
// They are asked for again at every poll, for as long as that lasts.
const listFrom = 4

var provisioningText = regexp.MustCompile(`(?i)while it is (provisioning|queued)`)

// removal is one send of a remove step.
type removal struct {
	*provider
	group string
	// listed returns the group's members by id, from one list that is read when it is first needed.
	listed func() (map[string]device, error)
}

// Remove implements [providers.Provider].
func (p *provider) Remove(ctx context.Context, group providers.Group, step providers.RemoveStep) (providers.RemoveReceipt, error) {
	r := &removal{provider: p, group: group.Name, listed: sync.OnceValues(func() (map[string]device, error) {
		members, err := p.members(ctx, group.Name)
		byID := make(map[string]device, len(members))
		for _, d := range members {
			byID[d.ID] = d
		}
		return byID, err
	})}
	ids := slices.DeleteFunc(slices.Clone(step.IDs), func(id string) bool { return !isUUID(id) })
	return kit.RemoveEach(ids, func(id string) error { return r.remove(ctx, id, len(ids) >= listFrom) })
}

// remove returns nil if the device is gone, going or no member.
func (r *removal) remove(ctx context.Context, id string, listFirst bool) error {
	if listFirst {
		// The list only saves requests, so its failure stops nothing unless the API has asked for a pause.
		listed, err := r.listed()
		if kit.IsKind(err, providers.Throttled) {
			return err
		}
		if listed[id].State == stateProvisioning {
			return stillProvisioning(id)
		}
	}
	if _, deletable, err := r.inspect(ctx, id); !deletable {
		return err
	}
	refused := r.send(ctx, request{purpose: "delete device " + id, method: http.MethodDelete, path: "devices/" + id, body: packngo.DeviceDeleteRequest{}}, nil)
	switch status := statusOf(refused); {
	case status == http.StatusNotFound:
		return nil
	case status/100 != 4 || status == http.StatusUnauthorized || kit.IsKind(refused, providers.Throttled, providers.Unknown):
		return refused
	case says(refused, provisioningText):
		return stillProvisioning(id)
	}

	// A lock, a queue, a device that has just gone and a read-only token share statuses. The device tells which it is.
	d, deletable, err := r.inspect(ctx, id)
	switch {
	case !deletable:
		return err
	case d.state() == providers.Pending && !kit.IsKind(refused, providers.Auth):
		return &providers.Error{Kind: providers.Busy, Err: refused}
	}
	return refused
}

// inspect reads the device itself, since a list may still show tags that have been taken off.
// If it is not deletable and there is no error, there is nothing to do.
func (r *removal) inspect(ctx context.Context, id string) (d device, deletable bool, err error) {
	err = r.send(ctx, request{purpose: "read device " + id, method: http.MethodGet, path: "devices/" + id}, &d)
	switch {
	case statusOf(err) == http.StatusNotFound:
		return d, false, nil
	case statusOf(err) == http.StatusForbidden && kit.IsKind(err, providers.Auth):
		return d, false, r.confirmGone(id, err)
	case err != nil:
		return d, false, err
	case d.ID == "":
		return d, false, providers.Errorf(providers.Transient, "read device %s: the reply is not a device", id)
	case !r.isMember(d, r.group) || d.state() == providers.Removing:
		return d, false, nil
	case d.Locked:
		// Not Permanent: the worker's next list shows the lock, and it then chooses another node or reports the block.
		return d, false, providers.Errorf(providers.Transient, "device %s is locked", id)
	case d.State == stateProvisioning:
		return d, false, stillProvisioning(id)
	}
	return d, true, nil
}

// confirmGone tells a vanished device from a bad token, both of which get a 403: only a good token can list.
func (r *removal) confirmGone(id string, forbidden error) error {
	listed, err := r.listed()
	if d, shown := listed[id]; shown && d.state() != providers.Removing {
		return providers.Errorf(providers.Busy, "the device is still listed, but: %w", forbidden)
	}
	return err
}

func stillProvisioning(id string) error {
	return providers.Errorf(providers.Busy, "device %s cannot be deleted until it is provisioned", id)
}
