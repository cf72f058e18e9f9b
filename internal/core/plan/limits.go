package plan

import (
	"strings"

	"github.com/scaler/scaler/internal/core/bookings"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/setback"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// Booking brings the group's entry in its account's ledger into line with what it uses, and returns the booking to
// send, if there is one.
func Booking(b *books.Books) *bookings.Booking {
	switch {
	case !b.Setup.Served || !limited(b):
		b.Bookings.Clear()
	case !b.Seen && b.Lists.Tried().IsZero():
		// The other groups wait for a first entry, so it is made as soon as there is anything to go by.
	case len(b.Fleet.All()) == 0 || described(b, b.Settings.Specs[0].ID) || b.Templated:
		b.Bookings.Keep(b.Usage())
	}
	booking := b.Bookings.Take()
	if booking != nil && b.Bookings.ID == "" {
		b.Bookings.ID = b.Steps.ID
	}
	return booking
}

func limited(b *books.Books) bool { return b.Settings.Limits != settings.Resources{} }

// described reports whether the provider has told all that the limits need to know of a spec.
func described(b *books.Books, specID string) bool {
	_, told := b.Cloud.Templates[specID]
	return told || !b.Setup.Templated || b.Settings.Limits == settings.Resources{Nodes: b.Settings.Limits.Nodes}
}

// affordable is how many of n nodes the group's entry in the ledger covers. If too few, it books more, or fails
// the lane once the ledger has said no.
func (p *planner) affordable(lane uint64, spec *settings.Spec, n int) int {
	if !limited(p.Books) {
		return n
	}
	refuse := func(format string, args ...any) int {
		failure := &turn.Failure{Cause: *turn.Because(events.Limit, format, args...), Kind: providers.Quota}
		setback.GrowthFailed(p.Books, setback.Try{Lane: lane, Spec: spec.ID, UpTo: p.Answers.Serial}, failure)
		p.Again()
		return 0
	}
	limits, size := p.Settings.Limits, p.SizeOf(spec.ID)
	unknown := (limits.MilliCPU != 0 && size.MilliCPU == 0) || (limits.MemoryBytes != 0 && size.MemoryBytes == 0)
	switch {
	case !described(p.Books, spec.ID) && (!p.Templated || (p.Settings.Template.GPU == 0 && limits.GPU != 0) || unknown):
		p.WakeAt(p.Now.Add(p.Settings.PollInterval))
		return 0
	case unknown:
		return refuse("account %s limits cpu or memory, and the size of this group's nodes is not known: give it a template", p.Settings.Account)
	}

	// A counting cloud's new total takes up what it owes, and that is in the usage already.
	owed := min(p.Steps.Owed.Count, n)
	have := p.Usage().Plus(-owed, p.SizeOf(p.Settings.Specs[0].ID))
	covered, refusal := p.Bookings.Cover(bookings.Booking{Have: have, Each: size, Count: n, Whole: p.Whole(lane), Owed: owed})
	switch {
	case refusal == nil:
		return covered
	case p.Fleet.Any((*fleet.Node).Leaving) || p.hastenWarm(lane):
		// The group's own nodes are about to make room.
		p.Bookings.Pause()
		return 0
	}
	hint := ""
	if len(refusal.Absent) > 0 {
		hint = "; groups that this worker does not have in the account count too, until forget: " + turn.Clip(strings.Join(refusal.Absent, ", "))
	}
	return refuse("account %s has reached its limit on %s%s", p.Settings.Account, refusal.Full, hint)
}

// hastenWarm cuts short the delay of warm nodes that are of no use to whoever waits, and reports whether it did.
// Spares yield too, to a request that needs its nodes of one spec.
func (p *planner) hastenWarm(lane uint64) bool {
	if p.Demand.Paused(events.Down) {
		return false
	}
	for _, node := range p.Fleet.Where(func(n *fleet.Node) bool { return lane != books.SharedLane && n.Phase == fleet.Spare && !n.Protected() }) {
		p.Fleet.Free(node, fleet.Surplus, p.Now, 0)
	}
	warm := p.Fleet.Where(func(n *fleet.Node) bool {
		return n.Phase == fleet.Warm && !n.Protected() && n.Removal.NextTry.IsZero()
	})
	for _, node := range warm {
		p.Fleet.Hasten(node)
		p.Again()
	}
	return len(warm) > 0
}
