package config

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

func withoutSpecs(g *Group) settings.Settings {
	settings := *g.Settings
	settings.Home, settings.Specs = "", nil
	return settings
}

func TestBuiltInDefaults(t *testing.T) {
	equal(t, "settings", withoutSpecs(mustParse(t, withGroup("max: 3")).Groups["g"]), settings.Settings{
		Account: "dev", Provider: "files", SettleTime: 30 * time.Second, Max: 3,
		PollInterval: 2 * time.Second, ResyncInterval: 5 * time.Minute, CallTimeout: 10 * time.Minute,
		Retry:       settings.Retry{Initial: time.Second, Max: time.Minute, Attempts: 8},
		SoldOutTime: 5 * time.Minute, Rollout: settings.Rollout{MaxSurge: 1, ReadyTimeout: 15 * time.Minute},
	})
}

func TestEveryKey(t *testing.T) {
	config := mustParse(t, fullFile(t))
	equal(t, "warnings", len(config.Warnings), 0)
	ci, gpu := config.Groups["ci"], config.Groups["gpu"].Settings
	equal(t, "ci", withoutSpecs(ci), settings.Settings{
		Account: "metal", Provider: "metal", Keyless: true, Min: 1, Max: 200, Heal: true,
		PollInterval: 3 * time.Second, ResyncInterval: time.Minute, CallTimeout: 2 * time.Minute,
		Retry:          settings.Retry{Initial: 2 * time.Second, Max: 30 * time.Second, Attempts: 5},
		ScaleDownDelay: 10 * time.Minute, SoldOutTime: 3 * time.Minute,
		Drain:   settings.Drain{Via: "nats", Timeout: 10 * time.Minute},
		Rollout: settings.Rollout{Auto: true, MaxUnavailable: 2, ReadyTimeout: 5 * time.Minute},
		Sources: map[string]settings.Source{
			"default": {},
			"Web":     {Max: new(120), Actions: []events.Action{events.Claim, events.Release}},
			"mute":    {Max: new(0), Actions: []events.Action{}},
		},
		Schedules: []settings.Schedule{
			{Name: "office", Cron: "0 8 * * 1-5", Timezone: "Europe/Berlin", Duration: 10 * time.Hour, Count: 5},
			{Name: "night", Cron: "@daily", Timezone: "UTC", Duration: time.Hour, Count: 1},
		},
	})
	equal(t, "template", gpu.Template, providers.Template{InstanceType: "g1", MilliCPU: 500, MemoryBytes: 15 << 30,
		GPU: 1, Pods: 110, Labels: map[string]string{"Team": "ml"}, Taints: []string{"gpu=true:NoSchedule"}})
	equal(t, "limits", gpu.Limits, settings.Resources{Nodes: 100, MilliCPU: 64000, MemoryBytes: 1 << 40, GPU: -1})
	equal(t, "no drain", gpu.Drain, settings.Drain{})
	equal(t, "endpoint", config.Accounts["metal"].Endpoint, "http://127.0.0.1:9/v1")
	equal(t, "path", string(encode(config.Accounts["dev"].Values)), `{"dir":"/etc/scaler/nodes"}`)
	equal(t, "demo's spec", string(encode(config.Groups["demo"].Specs)), `[{"bootTime":"1m30s","size":"small","stock":0}]`)
	equal(t, "last fallback", string(encode(ci.Specs[2])),
		`{"billing":"hourly","labels":{"a":"1","b":"2"},"metro":"sv","plan":"large","spot":true,"tags":["a","b"],"userData":"s3cret-other"}`)

	var names []string
	for _, spec := range ci.Settings.Specs {
		names = append(names, spec.Label+" "+spec.InstanceType)
	}
	equal(t, "labels", names, []string{"spec small", "metro=da small", "plan=large,userData=(private) large"})
	if stored := string(encode(ci.Settings)); strings.Contains(stored, "s3cret") {
		t.Errorf("the settings hold a secret: %s", stored)
	}
}

func TestRateLimit(t *testing.T) {
	for settings, want := range map[string]providers.RateLimit{
		"provider: open":                {},
		"provider: metal":               {PerSecond: 0.5, Burst: 1},
		"provider: counting, region: r": {PerSecond: 10, Burst: 20},
		"provider: counting, region: r, rateLimit: {perSecond: 2.5}": {PerSecond: 2.5, Burst: 3},
		"provider: counting, region: r, rateLimit: {burst: 4}":       {PerSecond: 10, Burst: 4},
	} {
		equal(t, settings, mustParse(t, withAccount(settings)).Accounts["a"].RateLimit, want)
	}
}

func TestALoneRetryBoundMovesTheOther(t *testing.T) {
	for retry, wait := range map[string]time.Duration{"max: 50ms": 50 * time.Millisecond, "initial: 2m": 2 * time.Minute} {
		got := mustParse(t, withGroup("max: 1, retry: {"+retry+"}")).Groups["g"].Settings.Retry
		equal(t, retry, got, settings.Retry{Initial: wait, Max: wait, Attempts: 8})
	}
}

func TestDefaultsMergeKeyByKey(t *testing.T) {
	groups := mustParse(t, oneAccount+`
defaults:
  max: 5
  drain: {via: nats, timeout: 1m}
  rollout: {maxSurge: 3}
  spec: {size: small, start: run, stock: 4}
  template: {cpu: 2, labels: {a: x, b: x}}
  sources: {web: }
groups:
  own: {drain: {timeout: 2m}, rollout: {auto: true}, spec: {SIZE: big, start: ""}, template: {gpu: 1, labels: {b: y}}, sources: {}}
  plain:
`).Groups
	own, inherited := groups["own"].Settings, groups["plain"].Settings
	equal(t, "drain", own.Drain, settings.Drain{Via: "nats", Timeout: 2 * time.Minute})
	equal(t, "rollout", own.Rollout, settings.Rollout{Auto: true, MaxSurge: 3, ReadyTimeout: 15 * time.Minute})
	equal(t, "spec", string(encode(groups["own"].Specs)), `[{"size":"big","stock":4}]`)
	equal(t, "template", own.Template, providers.Template{MilliCPU: 2000, GPU: 1, Labels: map[string]string{"a": "x", "b": "y"}})
	equal(t, "lifted sources", own.Sources, nil)
	equal(t, "inherited labels", inherited.Template.Labels, map[string]string{"a": "x", "b": "x"})
	equal(t, "inherited sources", inherited.Sources, map[string]settings.Source{"web": {}})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := fullFile(t)
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	want := mustParse(t, clean).Groups
	for name, file := range map[string]string{
		"BOM":       "\ufeff" + clean,
		"CRLF":      strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16 LE": utf16(unicode.LittleEndian),
		"UTF-16 BE": utf16(unicode.BigEndian),
		"markers":   "---\n" + clean + "---\n# the end\n",
		"case": strings.NewReplacer("groups:", "GROUPS:", "max:", "Max:", "poolID", "poolid", "packet", "Packet", "hourly", "HOURLY",
			"nats", "NATS", "claim", "Claim", "NoSchedule", "noschedule", "heal: true", "heal: Yes", "@daily", "@Daily").Replace(clean),
		"numbers": strings.NewReplacer("max: 200", `max: "200"`, "max: 10,", "max: 010,", "min: 1", "min: 1.0", "500m", "0.5", "15Gi", "15 GiB").Replace(clean),
		"anchors": "x-a: &a {heal: true, MAX: 1}\nx-b: &b {<<: *a, min: 1}\nx-c: &c {min: 7}\n" +
			strings.NewReplacer("    min: 1\n", "", "    heal: true\n", "    <<: [*b, *c]\n").Replace(clean),
	} {
		equal(t, name, mustParse(t, file).Groups, want)
	}
}

func TestADriverWithoutFieldsTakesAnyKey(t *testing.T) {
	config := mustParse(t, "accounts: {a: {provider: open, Zone: z, settletime: 1s}}\n"+
		"groups: {g: {max: 1, spec: {n: 1.5, id: 007, deep: {list: [true, null, x]}}}}")
	equal(t, "account", string(encode(config.Accounts["a"].Values)), `{"Zone":"z"}`)
	spec := config.Groups["g"].Settings.Specs[0]
	equal(t, "spec", string(encode(spec.Values)), `{"deep":{"list":[true,null,"x"]},"id":"007","n":1.5}`)
	equal(t, "every key is Machine", spec.Machine, spec.ID)
}

func TestWarnings(t *testing.T) {
	config := mustParse(t, `accounts:
  cloud: {provider: metal}
  spare: {provider: open}
defaults: {account: cloud, max: 3}
groups:
  silent: {}
  meant: {drain: {via: none}, sources: {}}
  same: {drain: {via: nats}, spec: {metro: sv}, fallbacks: [{metro: sv}]}
  tight: {drain: {via: nats}, min: 2, schedules: [{name: s, cron: "@daily", duration: 1h, count: 2}]}
  blank: {drain: {via: nats}, min: , spec: {plan: }}
`)
	equal(t, "warnings", Faults(config.Warnings).Error(), `line 3: accounts.spare: no group uses this account
line 6: groups.silent: nodes are deleted without being drained; set drain: {via: nats} or {via: kubernetes}, or {via: none} if that is meant
line 7: groups.meant.sources: no source is listed, so every source is allowed
line 8: groups.same.fallbacks[0]: it comes to the same as the spec or an earlier fallback, and is left out
line 9: groups.tight.schedules[0].count: schedule "s" holds 2 nodes on top of min (2), more than max (3)
line 10: groups.blank.min: the key has no value, so it counts as left out
line 10: groups.blank.spec.plan: the key has no value, so it counts as left out`)
	equal(t, "specs", len(config.Groups["same"].Specs), 1)
}

func manyGroups(count int, settings func(i int) string) string {
	var file strings.Builder
	file.WriteString(oneAccount + "x-all: &all {max: 9, spec: {size: small}}\ngroups:\n")
	for i := range count {
		fmt.Fprintf(&file, "  g%d: %s\n", i, settings(i))
	}
	return file.String()
}

func TestEqualGroupsShareTheirSettings(t *testing.T) {
	forms := []string{"*all", "{max: 9, spec: {size: small}}", "{<<: *all, max: 8}"}
	config := mustParse(t, manyGroups(3000, func(i int) string { return forms[i%3] }))
	distinct := map[*settings.Settings]bool{}
	for name, g := range config.Groups {
		equal(t, "name", g.Name, name)
		distinct[g.Settings] = true
	}
	equal(t, "groups and distinct settings", []int{len(config.Groups), len(distinct)}, []int{3000, 2})
}

func BenchmarkParse10000Groups(b *testing.B) {
	for name, settings := range map[string]func(int) string{
		"equal":    func(int) string { return "{max: 9, spec: {size: small}}" },
		"distinct": func(i int) string { return fmt.Sprintf("{max: 9, spec: {size: s%d}}", i) },
	} {
		b.Run(name, func(b *testing.B) {
			file := manyGroups(10_000, settings)
			b.ReportAllocs()
			for b.Loop() {
				mustParse(b, file)
			}
		})
	}
}

func FuzzParse(f *testing.F) {
	f.Add(fullFile(f))
	f.Add("x-a: &a {max: 1, spec: {k: [1, {a: b}]}}\naccounts: {a: {provider: open}}\ngroups: {g: {<<: [*a]}}")
	f.Fuzz(func(t *testing.T, file string) {
		config, err := Parse([]byte(file), "/", testDrivers())
		var faults Faults
		if errors.As(err, &faults) {
			if faults[0].Line < 1 || strings.Count(err.Error(), "\n") != len(faults)-1 {
				t.Fatalf("want each fault on one line, with its number: %q", err)
			}
			return
		}
		for name, g := range config.Groups {
			if s := g.Settings; s.Min > s.Max || len(s.Specs) != len(g.Specs) || config.Accounts[s.Account] == nil {
				t.Fatalf("group %s is not sound: %+v", name, s)
			}
		}
	})
}
