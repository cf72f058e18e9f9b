package simulation

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/scaler/scaler/internal/config"
	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/bookings"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/runtime/accounts"
	"github.com/scaler/scaler/internal/runtime/ledger"
	"github.com/scaler/scaler/internal/runtime/telemetry"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// This file is a worker's loop.Outside.

var errFenced = providers.Errorf(providers.Busy, "the worker's lease has run out")

// secret is every spec's user data.
const secret = "hunter2"

// configured is the group as a worker would read it now.
func (g *Group) configured() *config.Group {
	s := new(g.Settings)
	local := &config.Group{Name: g.name, Settings: s, Digest: fmt.Sprint(s.Specs[0].ID, s.Min, s.Max, s.Home, s.MaxAge)}
	s.Specs = slices.Clone(s.Specs)
	for i := range s.Specs {
		id := []byte(`"` + s.Specs[i].ID + `"`)
		s.Specs[i].Values = providers.Values{"id": id}
		local.Specs = append(local.Specs, providers.Values{"id": id, "userData": []byte(`"` + secret + `"`)})
	}
	return local
}

var account = &config.Account{Name: "a", Driver: providers.Driver{SpecFields: []providers.Field{{Name: "userData", Private: true}}}}

func (k *worker) Local(name string) *config.Group {
	local := k.config[name]
	if local == nil || k.settings == nil {
		return local
	}
	if g := k.w.group(name); !reflect.DeepEqual(g.Settings, k.settings[name]) {
		k.settings[name], k.config[name] = g.Settings, g.configured()
		k.config[name].Digest = local.Digest
	}
	return k.config[name]
}

func (k *worker) Link(name string, recorded *settings.Settings) (accounts.Link, bool) {
	local := k.Local(name)
	if !accounts.Reaches(local, recorded) {
		return accounts.Link{}, false
	}
	g := k.w.group(name)
	link := accounts.Link{Account: account, Provider: provider{k, g}, Local: local}
	if g.Cloud.counts() {
		link.Provider = countingProvider{provider{k, g}}
	}
	link.Can = account.Driver.Capabilities(link.Provider)
	return link, true
}

func (k *worker) fence(ctx context.Context) error {
	if err := k.await(); err != nil {
		return err
	}
	if k.ousted {
		k.w.Fatalf("%s passes its fence, and has been ousted", k.id)
	}
	return ctx.Err()
}

func (k *worker) Call(ctx context.Context, _ telemetry.Call, _ time.Duration, do func(context.Context) error) error {
	err := k.fence(ctx)
	if err == nil {
		err = do(ctx)
	} else {
		_ = k.wait(Latency) // nobody hears a worker that has died
	}
	return cmp.Or(k.wait(Latency), err)
}

func (*worker) Report(context.Context, string, error) {}

func (k *worker) Ask(ctx context.Context, name string, ask fleet.Ask, _ settings.Drain) (reply events.DrainReply, err error) {
	if err = k.fence(ctx); err == nil {
		k.w.after(Latency, func() { reply, err = k.w.group(name).respond(ask) })
	}
	machine := cmp.Or(k.w.group(name).Cloud.Machine(ask.Node.ID), &Machine{})
	return reply, cmp.Or(k.wait(2*Latency+machine.Slow), err)
}

// Joined has every machine join its cluster as it boots.
func (*worker) Joined(context.Context, []string) (map[string]bool, error) {
	return map[string]bool{"": true}, nil
}

func (k *worker) Book(_ *settings.Settings, request ledger.Request) (booked bookings.Booked) {
	if booked = (bookings.Booked{Booking: request.Booking, Err: k.fence(context.Background())}); booked.Err == nil {
		k.w.after(Latency, func() { booked = k.w.group(request.Group).book(request.Record, request.Booking) })
	}
	_ = k.wait(2 * Latency) // nobody hears a worker that has died
	return booked
}

// unmetered is a loop.Meter.
type unmetered struct{}

func (unmetered) TookOver()                                      {}
func (unmetered) LookedUp()                                      {}
func (unmetered) Saved()                                         {}
func (unmetered) Turned(context.Context, string, telemetry.Turn) {}
func (unmetered) TraceResult(*answers.Outgoing) string           { return "" }
func (unmetered) Answered(*answers.Outgoing)                     {}
func (unmetered) Forget(string)                                  {}

// Write takes the worker's log.
func (k *worker) Write(line []byte) (int, error) {
	if k.w.checkDiscreet("the log", line); bytes.Contains(line, []byte("stopped by a bug")) {
		k.w.Fatalf("%s", strings.NewReplacer(`\n`, "\n", `\t`, "\t").Replace(string(line)))
	}
	return len(line), nil
}
