package config

import (
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/providers"
)

func testDrivers() []providers.Driver {
	return []providers.Driver{{
		Name:          "files",
		Can:           &providers.Capabilities{NamesMachines: true, TakesKey: true, OwnUserData: true},
		AccountFields: []providers.Field{{Name: "dir", Type: providers.Path, Required: true, Locates: true}},
		SpecFields: []providers.Field{
			{Name: "size", Type: providers.String, Machine: true, InstanceType: true},
			{Name: "bootTime", Type: providers.Span},
			{Name: "stock", Type: providers.Int},
			{Name: "start", Type: providers.String, Private: true, Machine: true},
			{Name: "env", Type: providers.StringMap, Private: true},
			{Name: "pin", Type: providers.Int, Private: true},
		},
		CheckSpec: func(values providers.Values) []providers.Fault {
			if start := plain(values["start"]); strings.HasPrefix(start, "bad") {
				return []providers.Fault{{Field: "start", Message: "cannot run " + start}}
			}
			if plain(values["size"]) == "huge" && values["stock"] == nil {
				return []providers.Fault{{Field: "stock", Message: "a huge size needs it"}}
			}
			return nil
		},
	}, {
		Name: "counting", Cloud: true, NoFallbacks: true,
		RateLimit:     providers.RateLimit{PerSecond: 10, Burst: 20},
		AccountFields: []providers.Field{{Name: "region", Type: providers.String, Required: true, Locates: true}},
		SpecFields:    []providers.Field{{Name: "poolID", Type: providers.String, Required: true, Locates: true}},
		CheckAccount: func(values providers.Values) []providers.Fault {
			if plain(values["region"]) == "moon" {
				return []providers.Fault{{Field: "region", Message: "no such region"}}
			}
			return nil
		},
	}, {
		Name: "metal", Aliases: []string{"packet"}, Cloud: true, Keyless: true,
		Can:       &providers.Capabilities{NamesMachines: true, OwnUserData: true},
		RateLimit: providers.RateLimit{PerSecond: 0.5},
		AccountFields: []providers.Field{
			{Name: "projectID", Type: providers.String, Locates: true},
			{Name: "token", Type: providers.String, Private: true},
			{Name: "tokenFile", Type: providers.Path},
		},
		SpecFields: []providers.Field{
			{Name: "metro", Type: providers.String, Machine: true},
			{Name: "plan", Type: providers.String, Machine: true, InstanceType: true},
			{Name: "billing", Type: providers.String, OneOf: []string{"hourly", "monthly"}},
			{Name: "userData", Type: providers.String, Machine: true, Private: true, UserData: true},
			{Name: "tags", Type: providers.Strings},
			{Name: "spot", Type: providers.Bool},
			{Name: "labels", Type: providers.StringMap},
		},
	}, {
		Name:       "racks",
		SpecFields: []providers.Field{{Name: "rack", Type: providers.String, Locates: true}, {Name: "size", Type: providers.String}},
	}, {
		Name: "open",
	}}
}

const oneAccount = "accounts: {dev: {provider: files, dir: nodes}}\n"

// withGroup is a file whose second line holds the group g.
func withGroup(settings string) string { return oneAccount + "groups: {g: {" + settings + "}}" }

// withAccount is a file whose first line holds the account a.
func withAccount(settings string) string { return "accounts: {a: {" + settings + "}}\ngroups: {}" }

func fullFile(t testing.TB) string {
	t.Helper()
	data, err := os.ReadFile("testdata/full.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func mustParse(t testing.TB, file string) *Config {
	t.Helper()
	config, err := Parse([]byte(file), "/etc/scaler", testDrivers())
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, file)
	}
	return config
}

func faultsOf(t testing.TB, file string) Faults {
	t.Helper()
	config, err := Parse([]byte(file), "/etc/scaler", testDrivers())
	var faults Faults
	if !errors.As(err, &faults) || config != nil {
		t.Fatalf("got %v and error %v, want only faults, in:\n%s", config, err, file)
	}
	return faults
}

func equal[V any](t testing.TB, what string, got, want V) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}
