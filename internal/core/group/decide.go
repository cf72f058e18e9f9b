// Package group is the way into the core: Decide runs its stages, in order, over one group's books.
// All of the core is pure: no I/O, clock or goroutine.
package group

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/assign"
	"github.com/scaler/scaler/internal/core/bookings"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/conclude"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/hear"
	"github.com/scaler/scaler/internal/core/history"
	"github.com/scaler/scaler/internal/core/intake"
	"github.com/scaler/scaler/internal/core/plan"
	"github.com/scaler/scaler/internal/core/spill"
	"github.com/scaler/scaler/internal/core/steps"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// Input is everything that has happened since the last decision.
type Input struct {
	Now time.Time
	// Seed is random. It feeds jitter, record ids and step keys.
	Seed  uint64
	Setup books.Setup

	// Requests follow the cursor, in order and with none left out.
	Requests []answers.Message
	// Horizon is a time before which no request was stored but those decided or in Requests.
	Horizon time.Time
	// Awaited is when the newest request was stored that the worker holds back for a fresh list.
	Awaited time.Time

	List     *hear.Listing
	Receipts []hear.Receipt
	// Templates is what the provider tells of the group's specs, by spec id.
	Templates map[string]providers.Template
	Replies   []fleet.Reply
	Booked    *bookings.Booked
	RollCall  fleet.RollCall
	// Interrupted has the nodes that the cloud has lately warned of.
	Interrupted []string
	// Stored are results of the outbox that the results stream now has.
	Stored  []events.Key
	History *history.Receipt
}

// Effects is what the worker does once it has saved the record. It also publishes the outbox.
type Effects struct {
	// Consumed is how many of the input's requests were read. The worker offers the rest again.
	Consumed int
	// Look asks for a list. It changes nothing, so it need not wait for the save.
	Look *plan.Look
	// Calls, Asks and Booking are to be sent once each, and each must be answered.
	Calls   []plan.Call
	Asks    []fleet.Ask
	Booking *bookings.Booking
	// Forwards are a pool's requests to its members.
	Forwards []spill.Forward
	Events   []events.Event
	// History has the entries that have gone into the record's lines.
	History []events.HistoryEntry
	// Due is the next timer that a request could still call off. It fires only once a Horizon has passed it.
	Due time.Time
	// Wake is when to decide again, if nothing happens sooner.
	Wake time.Time
}

// Decide folds the input into the books, and returns what to do once they are saved. If the save is lost, they must be
// thrown away.
func Decide(b *books.Books, in Input) (out Effects) {
	known := b.Answers.Serial
	begin(b, in)
	hold := configure(b)
	if b.Settings.Pool() {
		decidePool(b, in, &out)
	} else {
		decideGroup(b, in, &out)
	}
	tidy(b, hold)
	out.History = chronicle(b, in.History)
	out.Events, out.Due, out.Wake = conclude.Report(b, known), b.NextTimer(), b.Wake
	return out
}

func decideGroup(b *books.Books, in Input, out *Effects) {
	if b.Setup.Served {
		b.Fleet.Introduce()
	}

	// What has already happened is credited first, so that a new request takes back only what is really outstanding.
	hear.Receipts(b, in.Receipts)
	hear.Replies(b, in.Replies)
	b.Bookings.Hear(in.Booked)
	hear.Templates(b, in.Templates)
	hear.List(b, in.List)
	hear.Origins(b)
	hear.Interruptions(b, in.Interrupted)
	hear.RollCall(b, in.RollCall)
	hear.Health(b)
	assign.Nodes(b)
	conclude.Requests(b)

	out.Consumed = intake.Read(b, in.Requests, in.Horizon)
	conclude.Unlistable(b)
	assign.Nodes(b)
	out.Calls = plan.Calls(b)
	conclude.Requests(b)
	out.Asks, out.Booking, out.Look = b.Fleet.TakeAsks(), plan.Booking(b), plan.List(b, in.Awaited)
}

func decidePool(b *books.Books, in Input, out *Effects) {
	if list := in.List; list != nil {
		spill.Hear(b, list.Began, list.Sight, list.Err)
	}
	out.Consumed = intake.Read(b, in.Requests, in.Horizon)
	out.Forwards = spill.Ask(b)
	spill.Conclude(b)
	out.Look = spill.Look(b, in.Awaited)
}

// DecideAt returns when a message should be offered to Decide at the latest. Until then it waits for a fresh list.
func DecideAt(b *books.Books, message *answers.Message, now time.Time) time.Time {
	if b.Held || !intake.WantsList(message) {
		return now
	}
	return b.Lists.DecideAt(message.Stored, now)
}

func begin(b *books.Books, in Input) {
	b.Now, b.At, b.Wake, b.Random = in.Now, in.Now, time.Time{}, rand.New(rand.NewPCG(in.Seed, b.Steps.Count))
	b.Left = slices.DeleteFunc(b.Left, func(left books.Left) bool { return left.Until.Before(b.Now) })
	b.Setup, b.Answers.Stored = in.Setup, in.Stored
	if b.Since.IsZero() {
		b.Since, b.Horizon = b.Now, b.Answers.Cursor.Time
		b.Steps.TakeOver()
	}
}

func tidy(b *books.Books, hold string) {
	b.Fleet.ForgetEpochs(func(epoch int) bool {
		return b.Steps.First(func(s *steps.Step) bool { return s.Epoch == epoch }) != nil
	})
	b.Fleet.Rest()
	showHold(b, hold)
	if b.Answers.DropStored() {
		b.Again()
	}
}

func chronicle(b *books.Books, receipt *history.Receipt) (entries []events.HistoryEntry) {
	entries, b.History = b.History, nil
	size := b.Chronicle.Size
	if b.Setup.Served || len(entries) > 0 || !b.Chronicle.At.IsZero() {
		size = history.Size{Target: b.Demand.Target(), Ready: b.Ready()}
	}
	b.Chronicle.Write(b.Now, entries, size, b.Setup.MaxLine)
	b.Chronicle.Hear(receipt)
	return entries
}
