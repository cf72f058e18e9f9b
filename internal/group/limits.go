package group

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// Booking tells the account's ledger what a group uses, and asks for room for more nodes. A group starts no step
// that its entry in the ledger does not cover, so no race between groups can pass a limit.
type Booking struct {
	// Number rises with each booking and is saved before it is sent. The ledger ignores one that is late.
	Number uint64
	Have   Resources
	// Up to Count more nodes of the size of Each are wanted; with Whole, all or none.
	Each  Resources
	Count int
	Whole bool
}

// Booked answers a Booking.
type Booked struct {
	Booking
	// Granted is how many of the nodes the ledger now holds for the group.
	Granted int
	// Full names the limit that kept that below Count.
	Full string
	// Absent then names the groups that count against it without being configured in the account.
	Absent []string
	// Err is set if there is no verdict yet.
	Err error
}

// ledger is what a group's owner knows of its entry in the account's ledger.
type ledger struct {
	// entry is no more than what the ledger holds, once known is set.
	entry   Resources
	known   bool
	waiting bool
	// granted and refusal are the verdict on a booking, in the run that hears it. Room that a lost node leaves in the
	// entry is not granted: the entry may have been over the limit.
	granted int
	refusal *Booked
	retryAt time.Time
}

// Plus adds n times another amount.
func (r Resources) Plus(n int, each Resources) Resources {
	times := int64(n)
	return Resources{r.Nodes + times*each.Nodes, r.MilliCPU + times*each.MilliCPU, r.MemoryBytes + times*each.MemoryBytes, r.GPU + times*each.GPU}
}

// Room is how many nodes of one size fit between what is used and these limits, and which limit decides that.
func (r Resources) Room(used, each Resources) (room int, limit string) {
	room = math.MaxInt
	for _, of := range []struct {
		name              string
		limit, used, each int64
	}{
		{"nodes", r.Nodes, used.Nodes, each.Nodes}, {"cpu", r.MilliCPU, used.MilliCPU, each.MilliCPU},
		{"memory", r.MemoryBytes, used.MemoryBytes, each.MemoryBytes}, {"gpu", r.GPU, used.GPU, each.GPU},
	} {
		if of.limit == 0 || of.each == 0 {
			continue
		}
		if fit := int(max(of.limit-of.used, 0) / of.each); fit < room {
			room, limit = fit, of.name
		}
	}
	return room, limit
}

func (r *Record) sizeOf(specID string) Resources {
	template := r.Template(specID)
	return Resources{Nodes: 1, MilliCPU: template.MilliCPU, MemoryBytes: template.MemoryBytes, GPU: template.GPU}
}

// Usage is what the group has, and what it may yet get.
func (r *Record) Usage() Resources {
	specs := r.Settings.Specs
	bySpec := map[string]int{specs[0].ID: r.Owed.Count}
	for _, node := range r.Nodes {
		id := node.Spec
		if _, described := r.Cloud.Templates[id]; !described {
			id = specs[max(slices.IndexFunc(specs, func(s Spec) bool { return s.InstanceType == node.InstanceType }), 0)].ID
		}
		bySpec[id]++
	}
	for _, step := range r.Steps {
		if step.Kind == GrowStep {
			bySpec[step.Spec.ID] += step.outstanding()
		}
	}
	var usage Resources
	for id, n := range bySpec {
		usage = usage.Plus(n, r.sizeOf(id))
	}
	return usage
}

func (d *decision) limited() bool { return d.Settings.Limits != Resources{} }

// described reports whether the provider has told all that the limits need to know of a spec.
func (d *decision) described(specID string) bool {
	_, told := d.Cloud.Templates[specID]
	return told || !d.in.Setup.Templated || d.Settings.Limits == Resources{Nodes: d.Settings.Limits.Nodes}
}

// affordable is how many of n nodes the group's entry in the ledger covers. If too few, it books more, or fails
// the lane once the ledger has said no.
func (d *decision) affordable(lane uint64, spec *Spec, n int) int {
	if !d.limited() {
		return n
	}
	limits, each, book := d.Settings.Limits, d.sizeOf(spec.ID), &d.mem.ledger
	refuse := func(format string, args ...any) int {
		cause := Cause{events.Limit, fmt.Sprintf(format, args...)}
		d.growthFailed(&Step{For: lane, Spec: spec, UpTo: d.Serial, Answered: true}, &failure{Cause: cause, kind: providers.Quota})
		d.wakeAt(d.now)
		return 0
	}
	unknown := (limits.MilliCPU != 0 && each.MilliCPU == 0) || (limits.MemoryBytes != 0 && each.MemoryBytes == 0)
	switch {
	case !d.described(spec.ID) && (!d.mem.templated || (d.Settings.Template.GPU == 0 && limits.GPU != 0) || unknown):
		d.wakeAt(d.now.Add(d.Settings.PollInterval))
		return 0
	case unknown:
		return refuse("account %s limits cpu or memory, and the size of this group's nodes is not known: give it a template", d.Settings.Account)
	case book.waiting || !d.come(book.retryAt):
		return 0
	}

	// A counting cloud's new total takes up what it owes, and that is in the usage already.
	have := d.Usage().Plus(-min(d.Owed.Count, n), d.sizeOf(d.Settings.Specs[0].ID))
	covered := 0
	if book.known {
		covered, _ = book.entry.asLimit().Room(have, each)
		covered = min(covered, book.granted)
	}
	switch {
	case covered >= n:
		return n
	case book.refusal == nil || book.refusal.Each != each || (book.refusal.Whole && n < book.refusal.Count):
		d.book(Booking{Have: have, Each: each, Count: n, Whole: d.whole(lane)})
		return 0
	case covered > 0 && !d.whole(lane):
		return covered
	case slices.ContainsFunc(d.Nodes, func(n *Node) bool { return n.Use == Leaving }) || d.evictWarm():
		// The group's own nodes are about to make room.
		book.retryAt = d.now.Add(d.Settings.PollInterval)
		d.wakeAt(book.retryAt)
		return 0
	}
	hint := ""
	if absent := book.refusal.Absent; len(absent) > 0 {
		hint = "; groups that this worker does not have in the account count too, until forget: " + clip(strings.Join(absent, ", "))
	}
	return refuse("account %s has reached its limit on %s%s", d.Settings.Account, book.refusal.Full, hint)
}

// asLimit reads an amount as a limit, in which zero would mean none.
func (r Resources) asLimit() Resources {
	return Resources{cmp.Or(r.Nodes, -1), cmp.Or(r.MilliCPU, -1), cmp.Or(r.MemoryBytes, -1), cmp.Or(r.GPU, -1)}
}

// evictWarm cuts short the delay of warm nodes that are of no use to whoever waits, and reports whether it did.
func (d *decision) evictWarm() bool {
	warm := filter(d.Nodes, func(n *Node) bool { return n.Use == Warm && !n.protected() && n.Removal.NextTry.IsZero() })
	if d.paused(events.Down) {
		return false
	}
	for _, node := range warm {
		node.Use = Leaving
		d.wakeAt(d.now)
	}
	return len(warm) > 0
}

func (d *decision) book(booking Booking) {
	d.Bookings++
	booking.Number = d.Bookings
	d.out.Book, d.mem.ledger.waiting, d.mem.ledger.known = &booking, true, false
}

func (d *decision) absorbBooked(booked *Booked) {
	book := &d.mem.ledger
	if !book.waiting || booked.Number != d.Bookings {
		return
	}
	book.waiting = false
	if booked.Err != nil {
		book.retryAt = d.now.Add(d.Settings.PollInterval)
		d.wakeAt(book.retryAt)
		return
	}
	book.entry, book.known, book.granted = booked.Have.Plus(booked.Granted, booked.Each), true, booked.Granted
	if booked.Full != "" {
		book.refusal = booked
	}
}

// keepLedger brings the group's entry into line with what it uses. A verdict counts only in the run that receives it.
func (d *decision) keepLedger() {
	book := &d.mem.ledger
	book.granted, book.refusal = 0, nil
	if !d.in.Setup.Served || !d.limited() {
		*book = ledger{}
		return
	}
	// The other groups wait for a first entry, so it is made as soon as there is anything to go by.
	listed := d.Seen || !d.mem.tried.IsZero()
	sized := len(d.Nodes) == 0 || d.described(d.Settings.Specs[0].ID) || d.mem.templated
	if book.waiting || !listed || !sized || !d.come(book.retryAt) {
		return
	}
	if usage := d.Usage(); !book.known || usage != book.entry {
		d.book(Booking{Have: usage})
	}
}
