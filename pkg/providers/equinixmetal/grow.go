package equinixmetal

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/packethost/packngo"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

// Grow implements [providers.Provider]. Whatever the error, the receipt has every device known to be the step's.
func (p *provider) Grow(ctx context.Context, group providers.Group, step providers.GrowStep) (providers.GrowReceipt, error) {
	entry := p.ledger.open(stepID{group.Name, step.Key}, !step.Resend, ledgerLife+p.settleTime)
	var err error
	if step.Resend {
		err = p.look(ctx, group.Name, step, entry)
	}
	if err == nil {
		if err = p.fill(ctx, group, step, entry); kit.IsKind(err, providers.Throttled, providers.Busy) {
			lastHalt.Store(new(time.Now()))
		}
	}
	if step.Resend && providers.KindOf(err) == providers.Transient {
		// That this send failed says nothing of the earlier ones, and Transient would start a new step beside them.
		err = kit.WithKind(providers.Unknown, err)
	}
	var receipt providers.GrowReceipt
	for _, d := range entry.made() {
		receipt.Nodes = append(receipt.Nodes, p.node(d))
	}
	return receipt, err
}

// look notes the devices that earlier sends made.
func (p *provider) look(ctx context.Context, group string, step providers.GrowStep, entry *stepEntry) error {
	unsettled := time.Until(entry.unseenUntil.Add(p.settleTime))
	members, err := p.members(ctx, group)
	if err != nil {
		return err
	}
	entry.note(slices.DeleteFunc(members, func(d device) bool { return d.tagged(stepTag) != step.Key })...)
	if unsettled > 0 && len(entry.made()) < step.Count {
		return &providers.Error{Kind: providers.Busy, RetryAfter: unsettled, Err: errors.New("waiting until lists show what an earlier send made")}
	}
	return nil
}

// fill makes the devices that the step still lacks.
func (p *provider) fill(ctx context.Context, group providers.Group, step providers.GrowStep, entry *stepEntry) error {
	slots := freeSlots(step.Count, entry.made())
	if len(slots) == 0 {
		return nil
	}
	order, err := p.newOrder(group, step)
	if err != nil {
		// Even a missing bootstrap token is only of the specs whose template uses it.
		return providers.OfSpec(err)
	}
	return ofSpec(kit.CreateEach(len(slots), func(i int) error {
		made, err := p.create(ctx, order, slots[i])
		if err == nil {
			entry.note(made)
		}
		return err
	}))
}

// freeSlots returns as many unused slots as the step lacks devices. A twin counts, as it does for the worker.
func freeSlots(count int, made []device) []int {
	used := map[string]bool{}
	for _, d := range made {
		used[d.tagged(slotTag)] = true
	}
	var free []int
	for n := 0; len(made)+len(free) < count; n++ {
		if !used[strconv.Itoa(n)] {
			free = append(free, n)
		}
	}
	return free
}

// order is what the creates of one send have in common.
type order struct {
	spec
	group    string
	step     providers.GrowStep
	userData string
	secrets  []string
	// onDemand is set from the start, or once the preferred reservations have run out.
	onDemand atomic.Bool
}

func (p *provider) newOrder(group providers.Group, step providers.GrowStep) (*order, error) {
	o := &order{group: group.Name, step: step}
	err := group.Spec.Decode(&o.spec)
	if err != nil {
		return nil, err
	}
	variables := &bootVariables{NodeGroup: group.Name, account: &p.settings}
	if o.userData, err = o.spec.userData(variables); err != nil {
		return nil, err
	}
	o.secrets = variables.secrets
	o.onDemand.Store(o.Reservation != requireReservation && o.Reservation != preferReservation)
	return o, nil
}

func (p *provider) create(ctx context.Context, o *order, slot int) (device, error) {
	hostname, err := o.hostname(p.ClusterName, o.group)
	if err != nil {
		return device{}, err
	}
	userData, err := kit.FillUserData(o.userData, o.step.CheckIn, o.group, hostname, slot, maxCloudInitBytes)
	if err != nil {
		return device{}, err
	}
	secrets := append([]string{userData, o.step.CheckIn.Token(slot)}, o.secrets...)
	body := packngo.DeviceCreateRequest{
		ProjectID: p.ProjectID, Hostname: hostname, Metro: o.Metro, Plan: o.Plan, OS: o.OS,
		BillingCycle: cmp.Or(o.Billing, "hourly"), UserData: userData,
		Tags: []string{clusterTag + p.ClusterName, poolTag + o.group, stepTag + o.step.Key, slotTag + strconv.Itoa(slot)},
	}
	if !o.onDemand.Load() {
		reserved := body
		reserved.HardwareReservationID = "next-available"
		made, err := p.post(ctx, reserved, secrets)
		if o.Reservation == requireReservation || providers.KindOf(err) != providers.OutOfStock {
			return made, err
		}
		o.onDemand.Store(true)
	}
	return p.post(ctx, body, secrets)
}

func (p *provider) post(ctx context.Context, body packngo.DeviceCreateRequest, secrets []string) (made device, err error) {
	purpose := "create a " + body.Plan + " in " + body.Metro
	err = p.send(ctx, request{purpose: purpose, method: http.MethodPost, path: p.devicesPath(), body: body, secrets: secrets}, &made)
	if err == nil && made.ID == "" {
		err = providers.Errorf(providers.Unknown, "%s: the reply names no device", purpose)
	}
	// The ledger goes by these, whether or not the reply repeats them.
	made.Tags = body.Tags
	return made, err
}
