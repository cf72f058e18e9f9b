package group_test

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/idempotency"
)

var dawn = time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)

const (
	// latency is how long a message takes to or from the cloud.
	latency = 50 * time.Millisecond
	// maxTurnsAtOnce is how many decisions at one instant make a busy loop.
	maxTurnsAtOnce = 100
)

// world runs one group as a worker does, on a fake clock. The machine is asked to decide only when a request or
// an answer arrives or when its effects said so, so a wake-up that it forgets shows as a request that hangs.
type world struct {
	t        *testing.T
	now      time.Time
	random   *rand.Rand
	settings group.Settings
	cloud    *cloud
	account  account
	agenda   []appointment
	trace    []string

	// What outlives a worker.
	stream  []group.Request
	stored  []byte
	results map[string]events.Result
	events  []events.Event

	// record is nil while no worker runs.
	record    *group.Record
	memory    group.Memory
	mail      *group.Input
	started   time.Time
	wake, due time.Time

	lastTurn           time.Time
	turns, turnsAtOnce int
	// always, if set, is checked after every decision.
	always func()
}

type appointment struct {
	at time.Time
	do func()
}

func newWorld(t *testing.T, counting bool) *world {
	w := &world{t: t, now: dawn, random: rand.New(rand.NewPCG(1, 1)), results: map[string]events.Result{}}
	w.settings = group.Settings{
		Account: "a", Provider: "model", Home: "home", Max: 10, Specs: []group.Spec{{ID: "s", Machine: "m", Label: "spec"}},
		SettleTime: 30 * time.Second, PollInterval: 2 * time.Second, ResyncInterval: time.Hour, CallTimeout: time.Minute,
		Retry:       group.Retry{Initial: time.Second, Max: time.Minute, Attempts: 3},
		SoldOutTime: 5 * time.Minute, Rollout: group.Rollout{MaxSurge: 1, ReadyTimeout: 2 * time.Minute},
	}
	w.cloud = &cloud{
		w: w, counting: counting, bootTime: 10 * time.Second, deleteTime: 5 * time.Second, stock: math.MaxInt,
		faults: map[group.StepKind][]fault{}, calls: map[group.StepKind]int{}, stockOf: map[string]int{},
	}
	return w
}

// onBothClouds runs a story against a cloud that names its machines and one that counts them.
func onBothClouds(t *testing.T, story func(w *world)) {
	t.Parallel()
	t.Run("naming", func(t *testing.T) { story(newWorld(t, false)) })
	t.Run("counting", func(t *testing.T) { story(newWorld(t, true)) })
}

// begin starts a worker on a group that has some machines already, and lets it see them.
func (w *world) begin(machines int) {
	for range machines {
		w.cloud.addOutside().foreign = false
		w.now = w.now.Add(time.Second)
	}
	w.now = w.now.Add(time.Minute)
	w.restart()
	w.run(time.Second)
}

// crash stops the worker. The calls that it has sent still reach the cloud.
func (w *world) crash() {
	w.note("crash")
	w.record, w.mail, w.wake, w.due = nil, nil, time.Time{}, time.Time{}
}

// restart has a new worker carry on from the stored record.
func (w *world) restart() {
	w.note("restart")
	w.record = &group.Record{Group: "g"}
	if w.stored != nil {
		var err error
		if w.record, err = group.DecodeRecord(w.stored); err != nil {
			w.fatalf("%v", err)
		}
		if again, _ := w.record.Encode(); !bytes.Equal(again, w.stored) {
			w.fatalf("the record was stored as\n%s\nand reads back as\n%s", w.stored, again)
		}
	}
	w.memory, w.mail, w.started, w.wake, w.due = group.Memory{}, &group.Input{}, w.now, w.now, time.Time{}
}

// send stores a request, and returns its id.
func (w *world) send(request events.Request) string {
	w.now = w.now.Add(time.Microsecond)
	sequence := len(w.stream) + 1
	if request.ID == "" {
		request.ID = fmt.Sprintf("r%d", sequence)
	}
	request.Source = cmp.Or(request.Source, events.DefaultSource)
	body, _ := request.MarshalJSON()
	w.note("request %s", body)
	w.stream = append(w.stream, group.Request{
		Envelope: events.Envelope{Key: events.NewKey("g", request.Source, request.ResultID()), Group: "g", Request: request},
		Sequence: uint64(sequence), Stored: w.now, Fingerprint: idempotency.Fingerprint(request),
	})
	w.poke(w.mail)
	return request.ResultID()
}

// poke asks for a turn, unless the mail is that of a worker that has since crashed.
func (w *world) poke(mail *group.Input) {
	if mail != nil && mail == w.mail {
		w.wake = w.now
	}
}

func (w *world) after(wait time.Duration, do func()) {
	at := w.now.Add(wait)
	i := len(w.agenda)
	for i > 0 && w.agenda[i-1].at.After(at) {
		i--
	}
	w.agenda = slices.Insert(w.agenda, i, appointment{at, do})
}

func (w *world) run(span time.Duration) { w.runUntil(span, func() bool { return false }) }

// runUntil lets time pass until something is so, for a span at most.
func (w *world) runUntil(span time.Duration, done func() bool) bool {
	end := w.now.Add(span)
	for !done() {
		switch {
		case len(w.agenda) > 0 && past(w.agenda[0].at, end) && (w.wake.IsZero() || past(w.agenda[0].at, w.wake)):
			next := w.agenda[0]
			w.agenda = w.agenda[1:]
			w.advance(next.at)
			next.do()
		case past(w.wake, end):
			w.advance(w.wake)
			w.turn()
		default:
			w.advance(end)
			return false
		}
	}
	return true
}

func (w *world) advance(to time.Time) {
	if to.After(w.now) {
		w.now = to
	}
}

func (w *world) turn() {
	if w.turns++; !w.lastTurn.Equal(w.now) {
		w.lastTurn, w.turnsAtOnce = w.now, 0
	}
	if w.turnsAtOnce++; w.turnsAtOnce > maxTurnsAtOnce {
		w.fatalf("busy loop")
	}
	input := w.gather()
	effects := group.Decide(w.record, &w.memory, input)
	var err error
	if w.stored, err = w.record.Encode(); err != nil {
		w.fatalf("%v", err)
	}
	w.checkRecord(effects)
	w.carryOut(effects)

	w.wake, w.due = effects.Wake, effects.Due
	next := effects.Due
	if queue := w.stream[w.record.Cursor.Sequence:]; effects.Consumed < len(input.Requests) {
		next = time.Time{}
	} else if len(queue) > 0 {
		next = w.memory.DecideAt(queue[0].Stored, w.now)
	}
	if w.wake.IsZero() || past(next, w.wake) {
		w.wake = next
	}
}

func (w *world) gather() group.Input {
	input := *w.mail
	*w.mail = group.Input{}
	input.Now, input.Seed = w.now, w.random.Uint64()
	input.Setup = group.Setup{Settings: new(w.settings), Agreed: true, Served: true, Counted: w.cloud.counting, Started: w.started}

	queue, pending := w.stream[w.record.Cursor.Sequence:], w.record.Pending()
	if len(queue) == 0 && past(w.due, w.now) {
		input.Horizon = w.now
	}
	for _, request := range queue {
		listed := input.List != nil && !input.List.Began.Before(request.Stored)
		if request.NeedsList() && !listed && w.memory.DecideAt(request.Stored, w.now).After(w.now) {
			input.Horizon, input.Awaited = request.Stored, queue[len(queue)-1].Stored
			break
		}
		if result, ended := w.results[request.Key.ID]; ended && pending[request.Key] == "" {
			request.Ended, request.EndedAs = true, result.Fingerprint
		}
		input.Requests = append(input.Requests, request)
	}
	return input
}

func (w *world) carryOut(effects group.Effects) {
	mail := w.mail
	reply := func(fill func()) { w.after(latency, func() { fill(); w.poke(mail) }) }
	if observe := effects.Observe; observe != nil {
		w.after(latency, func() {
			list := &group.List{Began: observe.Began}
			list.Observation, list.Err = w.cloud.list()
			reply(func() { mail.List = list })
		})
	}
	for _, step := range effects.Calls {
		w.after(latency, func() {
			answer := w.cloud.call(step)
			w.note("%s %s count %d total %d %v: %v", step.Kind, step.Key, step.Count, step.Total, step.IDs, answer.Err)
			reply(func() { mail.Answers = append(mail.Answers, answer) })
		})
	}
	for _, ask := range effects.Asks {
		w.after(latency, func() {
			answer := w.respond(ask)
			reply(func() { mail.Replies = append(mail.Replies, answer) })
		})
	}
	if booking := effects.Book; booking != nil {
		w.after(latency, func() {
			booked := w.book(*booking)
			reply(func() { mail.Booked = &booked })
		})
	}
	for _, event := range effects.Events {
		if w.events = append(w.events, event); event.Kind == events.Drift {
			w.note("drift: %s", event.Message)
		}
	}
	for _, outgoing := range w.record.Outbox {
		w.publish(outgoing.Result)
		reply(func() { mail.Stored = append(mail.Stored, outgoing.Key) })
	}
}

func (w *world) publish(result events.Result) {
	if first, repeat := w.results[result.ID]; repeat {
		if first.Sequence != result.Sequence || first.Message != result.Message {
			w.fatalf("two results for one request: %+v and %+v", first, result)
		}
		return
	}
	w.results[result.ID] = result
	w.note("result %s: %s %s (%s), target %d to %d", result.ID, result.Outcome, result.Reason, result.Message, result.TargetBefore, result.TargetAfter)
	w.checkResult(result)
}

func (w *world) note(format string, args ...any) {
	w.trace = append(w.trace, fmt.Sprintf("%9.2fs ", w.now.Sub(dawn).Seconds())+fmt.Sprintf(format, args...))
}

func (w *world) fatalf(format string, args ...any) {
	w.t.Helper()
	w.t.Fatalf("at %.2fs: %s\n%s\n%s", w.now.Sub(dawn).Seconds(), fmt.Sprintf(format, args...), strings.Join(w.trace, "\n"), w.stored)
}
