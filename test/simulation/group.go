package simulation

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/idempotency"
)

// Group is a node group: its cloud, and all that NATS keeps of it.
type Group struct {
	w    *World
	name string
	// Settings is the configuration as it was last edited. A worker may still run an older one.
	Settings group.Settings
	Cloud    *Cloud
	// Results is keyed by id: no two sources of a world share one.
	Results map[string]events.Result
	// Events also has those that a crash would have lost.
	Events []events.Event
	// Booked is the group's entry in the account's ledger.
	Booked   group.Resources
	booking  uint64
	bookedBy string

	stream []group.Request
	// purged has the sequences that the stream has lost, and lapsed the ids whose results are past retention.
	purged   map[uint64]bool
	lapsed   map[string]bool
	stored   []byte
	revision int
	// writer is the tenure whose record is the stored one, while nobody has needed that as bytes. Encoding every
	// save would take most of a run's time.
	writer *tenure
	// swaps counts those that are on their way to the store.
	swaps int

	// unserved is set on a group that is in no configuration.
	unserved bool
	turns    int
	promises
}

// DefaultSettings are those of a new group.
func DefaultSettings() group.Settings {
	return group.Settings{
		Account: "a", Provider: "model", Home: "home", Max: 10, Specs: []group.Spec{{ID: "s", Machine: "m", Label: "spec"}},
		SettleTime: 30 * time.Second, PollInterval: 2 * time.Second, ResyncInterval: time.Hour, CallTimeout: time.Minute,
		Retry:       group.Retry{Initial: time.Second, Max: time.Minute, Attempts: 3},
		SoldOutTime: 5 * time.Minute, Rollout: group.Rollout{MaxSurge: 1, ReadyTimeout: 2 * time.Minute},
	}
}

// AddGroup adds a group. All are added before the first worker starts.
func (w *World) AddGroup(name string, kind Kind) *Group {
	g := &Group{w: w, name: name, Settings: DefaultSettings(), Results: map[string]events.Result{}, purged: map[uint64]bool{}, lapsed: map[string]bool{}}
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
	sequence := len(g.stream) + 1
	if request.ID == "" {
		request.ID = fmt.Sprintf("r%d", sequence)
	}
	request.Source = cmp.Or(request.Source, events.DefaultSource)
	if w.telling {
		body, _ := json.Marshal(request) // a request always encodes
		g.note("request %s", body)
	}
	g.stream = append(g.stream, group.Request{
		Envelope: events.Envelope{Key: events.NewKey(g.name, request.Source, request.ResultID()), Group: g.name, Request: request, Err: invalid},
		Sequence: uint64(sequence), Stored: w.Now, Fingerprint: idempotency.Fingerprint(request),
	})
	g.Poke()
	return request.ResultID()
}

// Poke has the workers that run the group take a turn.
func (g *Group) Poke() {
	for _, k := range g.w.workers {
		if l := k.loops[g]; l != nil {
			l.poke()
		}
	}
}

// Stored returns the record as it is stored.
func (g *Group) Stored() []byte {
	if t := g.writer; t != nil {
		g.stored, g.writer = g.encode(t.record), nil
		t.saved = g.stored
	}
	return g.stored
}

// Restore puts back an older stored record, and forgets all results.
func (g *Group) Restore(stored []byte) {
	g.stored, g.writer, g.promises = stored, nil, promises{}
	g.revision++
	clear(g.Results)
}

func (g *Group) encode(record *group.Record) []byte {
	data, err := record.AppendTo(nil)
	if err != nil {
		g.fatalf("%v", err)
	}
	return data
}

func (g *Group) decode() *group.Record {
	stored := g.Stored()
	if stored == nil {
		return &group.Record{Group: g.name}
	}
	record, err := group.DecodeRecord(stored)
	if err != nil {
		g.fatalf("%v", err)
	}
	return record
}

// Record returns the stored record, which must not be changed.
func (g *Group) Record() *group.Record {
	if g.writer != nil {
		return g.writer.record
	}
	return g.decode()
}

// Node returns a node of the stored record, or nil.
func (g *Group) Node(id string) *group.Node { return nodeIn(g.Record(), id) }

func nodeIn(record *group.Record, id string) *group.Node {
	if i := slices.IndexFunc(record.Nodes, func(n *group.Node) bool { return n.ID == id }); i >= 0 {
		return record.Nodes[i]
	}
	return nil
}

// checkEncoding fails if a record would not read back as it was stored.
func (g *Group) checkEncoding() {
	if stored, again := g.Stored(), g.encode(g.decode()); stored != nil && !bytes.Equal(again, stored) {
		g.fatalf("the record was stored as\n%s\nand reads back as\n%s", stored, again)
	}
}

// EventsOf counts the events of a kind.
func (g *Group) EventsOf(kind events.Kind) int {
	return count(g.Events, func(e events.Event) bool { return e.Kind == kind })
}

func count[T any](items []T, match func(T) bool) int {
	n := 0
	for _, item := range items {
		if match(item) {
			n++
		}
	}
	return n
}

// ChangeSpec makes the settings need new machines.
func (g *Group) ChangeSpec() {
	spec := g.Settings.Specs[0]
	spec.ID, spec.Machine = spec.ID+"'", spec.Machine+"'"
	g.Settings.Specs = append([]group.Spec{spec}, g.Settings.Specs[1:]...)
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
		g.Settings.Specs = append(g.Settings.Specs, group.Spec{ID: id, Machine: id, Label: id})
	}
}

// DrainOverNATS has nodes asked before they are deleted.
func (g *Group) DrainOverNATS() { g.Settings.Drain = group.Drain{Via: "nats", Timeout: time.Minute} }
