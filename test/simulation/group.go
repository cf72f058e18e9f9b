package simulation

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/runtime/loop"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/idempotency"
)

// Group is a node group: its cloud, and all that NATS keeps of it.
type Group struct {
	w    *World
	name string
	// Settings is the configuration as it was last edited. A worker may still run an older one.
	Settings settings.Settings
	Cloud    *Cloud
	// Results is keyed by id: no two sources of a world share one.
	Results map[string]events.Result
	// events also has those that a crash would have lost.
	events []events.Event
	// Booked is the group's entry in the account's ledger.
	Booked   settings.Resources
	booking  uint64
	bookedBy string

	stream []*message
	// lapsed has the ids whose results are past retention.
	lapsed map[string]bool

	state Backup
	// chronicle is its messages in the history stream. Restored is set once its record has been put back to an earlier one.
	chronicle [][]byte
	restored  bool
	// subject is that of its document. Writes and pages count those that there have been.
	subject string
	writes  uint64
	pages   int
	// writer is the record whose save is put off. Read is what was stored after so many writes.
	writer *record
	read   *books.Books
	readAt uint64
	// unnoticed is the last swap that landed after its worker was gone, or had lost a stray to another. The next owner
	// finds out only when it saves.
	unnoticed store.Revision
	// swaps counts those that are on their way to the store.
	swaps int

	// unserved is set on a group that is in no configuration.
	unserved           bool
	turns, turnsAtOnce int
	lastTurn           time.Time
	promises
}

const firstHome = "home"

// DefaultSettings are those of a new group.
func DefaultSettings() settings.Settings {
	return settings.Settings{
		Account: "a", Provider: "model", Home: firstHome, Max: 10, Specs: []settings.Spec{{ID: "s", Machine: "m", Label: "spec"}},
		SettleTime: 30 * time.Second, PollInterval: 2 * time.Second, ResyncInterval: time.Hour, CallTimeout: time.Minute,
		Retry:       settings.Retry{Initial: time.Second, Max: time.Minute, Attempts: 3},
		SoldOutTime: 5 * time.Minute, Rollout: settings.Rollout{MaxSurge: 1, ReadyTimeout: 2 * time.Minute},
	}
}

// AddGroup adds a group. All are added before the first worker starts.
func (w *World) AddGroup(name string, kind Kind) *Group {
	g := &Group{
		w: w, name: name, Settings: DefaultSettings(), Results: map[string]events.Result{}, lapsed: map[string]bool{},
		state: Backup{}, subject: subjectOf(store.Groups, name),
	}
	g.Settings.Keyless = kind == Keyless
	g.Cloud = newCloud(g, kind)
	w.groups = append(w.groups, g)
	return g
}

func (g *Group) note(format string, args ...any) {
	if g.w.telling {
		g.w.note(g.name+": "+format, args...)
	}
}

func (g *Group) fatalf(format string, args ...any) { g.w.Fatalf(g.name+": "+format, args...) }

// Send stores a request, and returns the id of its result.
func (g *Group) Send(request events.Request) string { return g.store(request, nil) }

// store adds a message to the stream. With an error, it is one that does not parse.
func (g *Group) store(request events.Request, invalid error) string {
	w := g.w
	w.Now = w.Now.Add(time.Microsecond)
	if request.ID == "" {
		request.ID = fmt.Sprintf("r%d", len(g.stream)+1)
	}
	request.Source = cmp.Or(request.Source, events.DefaultSource)
	if w.telling {
		body, _ := json.Marshal(request) // a request always encodes
		g.note("request %s", body)
	}
	m := &message{g: g, Message: answers.Message{
		Envelope: events.Envelope{Key: events.NewKey(g.name, request.Source, request.ResultID()), Group: g.name, Request: request, Echo: []byte("{}"), Err: invalid},
		Sequence: uint64(len(w.stream) + 1), Stored: w.Now, Fingerprint: idempotency.Fingerprint(request),
	}}
	g.stream, w.stream = append(g.stream, m), append(w.stream, m)
	for _, k := range w.running() {
		k.feed(m)
	}
	return request.ResultID()
}

func (g *Group) loopName() loop.Name { return loop.Name{Group: g.name, Spelled: g.name} }

// Poke has the workers that take up edits at once look at them.
func (g *Group) Poke() {
	for _, k := range g.w.running() {
		if k.settings != nil {
			k.loops.Reconsider()
		}
	}
}

// Node returns a node of the stored record, or nil.
func (g *Group) Node(id string) *fleet.Node { return g.Record().Fleet.Node(id) }

// EventsOf counts the events of a kind.
func (g *Group) EventsOf(kind events.Kind) int {
	return each.Count(g.events, func(e events.Event) bool { return e.Kind == kind })
}

// ChangeSpec makes the settings need new machines.
func (g *Group) ChangeSpec() {
	spec := g.Settings.Specs[0]
	spec.ID, spec.Machine = spec.ID+"'", spec.Machine+"'"
	g.Settings.Specs = append([]settings.Spec{spec}, g.Settings.Specs[1:]...)
	g.note("the spec is now %s", spec.ID)
	g.Poke()
}

// SetMax edits the group's max.
func (g *Group) SetMax(n int) {
	g.oldMax, g.Settings.Max = g.highestMax(), n
	g.note("max is now %d", n)
}

// AddFallbacks adds specs with these ids.
func (g *Group) AddFallbacks(ids ...string) {
	for _, id := range ids {
		g.Settings.Specs = append(g.Settings.Specs, settings.Spec{ID: id, Machine: id, Label: id})
	}
}

// DrainOverNATS has nodes asked before they are deleted.
func (g *Group) DrainOverNATS() { g.Settings.Drain = settings.Drain{Via: "nats", Timeout: time.Minute} }
