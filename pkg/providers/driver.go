package providers

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/scaler/scaler/internal/base/span"
)

// Driver is a kind of provider: what a configuration names under `provider`. Only Name and Open are required.
type Driver struct {
	Name    string
	Aliases []string
	// Open makes the provider for one account. It contacts nothing, and reads credentials only when a call
	// needs them, so that a missing or rotated one shows in that call.
	Open func(Account) (Provider, error)

	// AccountFields and SpecFields list the keys that an account and a group's spec take.
	// A nil list accepts any key, and any change to such a spec needs new machines.
	AccountFields, SpecFields []Field
	// CheckAccount and CheckSpec find the faults that the fields' types cannot express. They contact nothing.
	CheckAccount, CheckSpec func(Values) []Fault
	// WarnSpec finds the fields that are valid but will not work on this machine. It contacts nothing, and is given
	// a spec, or a fallback's own fields.
	WarnSpec func(Values) []Fault

	// Cloud is set if the provider costs money: a worker then needs to be told which NATS to use.
	Cloud bool
	// Can declares what the provider can do. See [Driver.Capabilities] for a driver that leaves it nil.
	Can *Capabilities
	// Keyless is the opposite of [Capabilities.TakesKey], and outranks it.
	Keyless bool
	// NoFallbacks is set if a group's machines cannot be made from more than one spec.
	NoFallbacks bool
	// RateLimit is the budget of an account that names none. Zero means unlimited.
	RateLimit RateLimit
}

// Capabilities are what a provider can do, and so how a worker drives it. Package providertest holds it to them.
type Capabilities struct {
	// NamesMachines is set if Grow's receipt lists the step's machines at once, and each has its Step in every list.
	NamesMachines bool
	// TakesKey is set if the cloud itself makes a repeated Grow harmless: by a token, unique names or a total.
	// Otherwise a step whose outcome is unknown is sent again only after the account's SettleTime, and Grow must look
	// for its nodes before it creates any.
	TakesKey bool
	// KeepsCount is set if the cloud keeps a count of machines and picks their names itself. It needs a [Withdrawer].
	KeepsCount bool
	// OwnUserData is set if each machine is made by itself and not from a template that all share, so that it can be
	// given user data of its own. It needs NamesMachines. Grow then gives each machine its token from
	// [GrowStep.CheckIn], and every [Node] that has a Step has its Slot.
	OwnUserData bool
}

// Capabilities returns what a worker takes the driver's provider to be able to do. One that declares nothing takes
// a key, and keeps a count if it is a [Withdrawer]. Only KeepsCount depends on opened, which may be nil.
func (d Driver) Capabilities(opened Provider) Capabilities {
	can := Capabilities{TakesKey: true, KeepsCount: true}
	if d.Can != nil {
		can = *d.Can
	}
	_, withdraws := opened.(Withdrawer)
	can.TakesKey, can.KeepsCount = can.TakesKey && !d.Keyless, can.KeepsCount && withdraws
	return can
}

// RateLimit is an account's API budget.
type RateLimit struct {
	PerSecond float64
	Burst     int
}

// FieldType is the type of a field's value.
type FieldType string

// The types of field, with the Go type that each decodes into.
const (
	String    FieldType = "string"     // string
	Int       FieldType = "int"        // int, not negative
	Bool      FieldType = "bool"       // bool
	Span      FieldType = "duration"   // Duration, not negative
	Path      FieldType = "path"       // string, made absolute against the configuration file's folder
	Strings   FieldType = "strings"    // []string; a single string is a list of one
	StringMap FieldType = "string map" // map[string]string
)

// Field is one key of an account or a spec.
type Field struct {
	Name     string
	Type     FieldType
	Help     string
	Required bool
	// OneOf lists the values that a String takes, if they are few.
	OneOf []string
	// Locates is set if another value means other machines altogether: a region, a project, a scaling group.
	// The group is then seen as if for the first time.
	Locates bool
	// Machine is set on a spec field if another value needs new machines, and so opens an epoch.
	Machine bool
	// InstanceType is set on the spec field that names the size of machine.
	InstanceType bool
	// Private is set if the value may hold a secret. It is never stored, shown or quoted in an error.
	Private bool
	// UserData is set on the spec fields that give the user data: a String with its text, a Path with its file.
	// A check reads them, to warn of a group whose machines would not get their tokens.
	UserData bool
}

// Fault is something wrong with one field.
type Fault struct {
	Field   string
	Message string
}

// Values are the provider's own keys of an account or a spec, spelled as its fields are, with JSON values.
type Values map[string]json.RawMessage

// Decode fills the struct that into points to, as encoding/json would. Its errors are of kind Permanent.
func (v Values) Decode(into any) error {
	encoded, err := json.Marshal(v)
	if err == nil {
		err = json.Unmarshal(encoded, into)
	}
	if err != nil {
		return Errorf(Permanent, "read settings: %w", err)
	}
	return nil
}

// Duration is a time.Duration that is written like "1m30s". It also reads days, as in "1d12h".
type Duration time.Duration

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := span.Parse(string(text))
	if err != nil {
		return fmt.Errorf("read %q: %w", text, err)
	}
	*d = Duration(parsed)
	return nil
}

// Account is one credential and API budget.
type Account struct {
	Name   string
	Values Values
	// Endpoint is the API's full base URL, or "" for the cloud's own.
	Endpoint string
	// SettleTime is how long the cloud's lists may lag its writes.
	SettleTime time.Duration
	// Gate is what [Account.Admit] calls. The worker sets it; nil admits everything.
	Gate func(context.Context) error
}

// Admit waits for one call's share of the account's budget. It fails if ctx ends or the worker has lost its lease.
// A provider calls it right before each request to its cloud, reads included, and sends nothing if it fails.
func (a Account) Admit(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if a.Gate == nil {
		return nil
	}
	return a.Gate(ctx)
}
