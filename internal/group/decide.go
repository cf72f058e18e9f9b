// Package group is the state machine of one node group. It is pure: no I/O, clock or goroutine.
//
// Requests change what is wanted: the base and the claims, which are the holders. Each node in the record has a
// use. A holder with fewer nodes than its size is short; the machine gives it ready nodes, grows the group by
// what is still lacking, and removes what nobody holds. Every provider call is a step, which the worker saves
// before it sends it.
package group

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/events"
)

// maxOutbox is how many unstored results stop a group from deciding anything new.
const maxOutbox = 1024

// decision is one run of the machine.
type decision struct {
	*Record
	mem *Memory
	in  *Input
	out Effects

	now time.Time
	// at is the time on the stream's clock: that of the request or timer being decided. It trails now in a backlog.
	at     time.Time
	random *rand.Rand
	byID   map[string]*Node
	// roll is nil until it is needed, and again once it may have changed.
	roll *rolling

	// copied counts the nodes that dry runs have copied.
	copied int
	// hints counts the searches for what a mistyped name meant.
	hints int
	// left is what the last forget has left behind.
	left []*Node
	// firstNew is the first serial given out in this run.
	firstNew uint64
	// arrived and departed are the nodes that events have yet to report, by the request that they were for.
	arrived, departed map[uint64][]*Node
}

// Decide folds the input into the record and the memory, and returns what to do once the record is saved.
// If the save is lost, both must be thrown away.
func Decide(record *Record, memory *Memory, input Input) Effects {
	d := newDecision(record, memory, &input)
	d.takeOver()
	d.configure()
	if input.Setup.Served {
		d.Cloud.Counted = input.Setup.Counted
	}
	for _, answer := range input.Answers {
		d.absorbAnswer(answer)
	}
	for _, reply := range input.Replies {
		d.absorbReply(reply)
	}
	if input.Booked != nil {
		d.absorbBooked(input.Booked)
	}
	if input.Templates != nil {
		d.absorbTemplates(input.Templates)
	}
	if input.List != nil {
		d.absorbList(input.List)
	}
	// What has already happened is credited first, so that a new request takes back only what is really outstanding.
	d.assign()
	d.conclude()

	d.unpark()
	d.readRequests()
	d.keepSchedules()
	d.failOnBrokenLists()
	d.assign()
	d.act()
	d.conclude()
	d.forgetEpochs()
	d.keepLedger()

	d.showHold()
	d.report()
	d.planList()
	d.out.Due = d.nextTimer()
	// This comes last: the worker did not look up the keys that it saw in the outbox.
	d.dropStored()
	return d.out
}

func newDecision(record *Record, memory *Memory, input *Input) *decision {
	d := &decision{
		Record: record, mem: memory, in: input, now: input.Now, at: input.Now, firstNew: record.Serial + 1,
		random:  rand.New(rand.NewPCG(input.Seed, record.StepCount)),
		byID:    make(map[string]*Node, len(record.Nodes)),
		arrived: map[uint64][]*Node{}, departed: map[uint64][]*Node{},
	}
	for _, node := range record.Nodes {
		d.byID[node.ID] = node
	}
	return d
}

// takeOver starts a new owner's memory. Its predecessor may have sent any step that has no answer.
func (d *decision) takeOver() {
	if !d.mem.since.IsZero() {
		return
	}
	*d.mem = Memory{since: d.now, called: d.now, horizon: d.Cursor.Time, inFlight: map[string]time.Time{}}
	d.Format = Format
	if d.ID == "" {
		d.renewID()
	}
	for _, step := range d.Steps {
		step.Doubt = step.Doubt || !step.Answered
	}
}

func (d *decision) renewID() { d.ID = fmt.Sprintf("%010x", d.random.Uint64()>>24) }

// configure applies the worker's settings.
func (d *decision) configure() {
	settings := d.in.Setup.Settings
	if d.holdForClaims(settings) || settings == nil {
		return
	}
	if d.Settings != nil && d.Settings.Home != settings.Home {
		d.moveHome()
	}
	if d.Settings != nil && d.Settings.Account != settings.Account {
		d.mem.ledger = ledger{}
	}
	d.Settings = settings
	if d.Seen {
		d.Base = max(d.Base, settings.Min)
	}
	d.followSpec()
}

// act plans the provider calls.
func (d *decision) act() {
	if !d.Seen || !d.in.Setup.Served {
		return
	}
	if len(d.Steps) > 0 {
		d.mem.called = d.now
	}
	d.closeSteps()
	d.resendSteps()
	defer d.undrain()
	d.deregister()
	// An overdue timer means that a backlog is being read: what is wanted now may have lapsed long ago.
	if len(d.Outbox) >= maxOutbox+len(d.in.Stored) || reached(d.nextTimer(), d.now) {
		return
	}
	d.spareProtected()
	d.advanceRoll()
	d.shedExcess()
	d.withdraw()
	warm := d.warm()
	if d.remove(); d.warm() > warm {
		// A removal that was called off has freed a node, which is given out before any is made.
		d.wakeAt(d.now)
		return
	}
	d.grow()
}

func (d *decision) dropStored() {
	if len(d.in.Stored) == 0 {
		return
	}
	stored := make(map[events.Key]bool, len(d.in.Stored))
	for _, key := range d.in.Stored {
		stored[key] = true
	}
	wasFull := len(d.Outbox) >= maxOutbox
	d.Outbox = slices.DeleteFunc(d.Outbox, func(o Outgoing) bool { return stored[o.Key] })
	if len(d.Outbox) == 0 {
		d.Outbox = nil
	}
	if wasFull {
		d.wakeAt(d.now)
	}
}

func (d *decision) wakeAt(at time.Time) { d.out.Wake = earliest(d.out.Wake, at) }

// come reports whether a time has come, and if not, arranges to decide again when it does.
func (d *decision) come(at time.Time) bool {
	if at.After(d.now) {
		d.wakeAt(at)
		return false
	}
	return true
}

func (d *decision) nextSerial() uint64 {
	d.Serial++
	return d.Serial
}
