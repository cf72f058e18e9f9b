package config

import (
	"fmt"
	"strings"
	"testing"
)

func withSchedule(settings string) string {
	return withGroup("max: 3, schedules: [{name: s, duration: 1h, " + settings + "}]")
}

func aliasBomb(form string) string {
	file := "x-0: &a0 {k: v}\n"
	for i := 1; i < 40; i++ {
		file += fmt.Sprintf("x-%d: &a%d "+form+"\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	return file + withGroup("max: 1, spec: *a39")
}

func TestOneMistakeIsOneFault(t *testing.T) {
	const counting = "accounts: {a: {provider: counting, region: r}}\n"
	const racks = "accounts: {a: {provider: racks}}\n"
	for _, c := range []struct{ file, want string }{
		{"", "line 1: the file is empty"},
		{"# nothing\n---\n", "line 1: the file is empty"},
		{"just text", "line 1: want a mapping"},
		{strings.Repeat("#", maxFileBytes+1), "larger than 32 MiB"},
		{withGroup("max: 1") + "\n---\ngroups: {}", "line 3: a second YAML document"},
		{oneAccount + "groups:\n  g:\n\tmax: 1\n  h: {}\n", "line 4: not valid YAML: the line is indented with a tab"},
		{oneAccount + "groups:\n  g:\n    max: 1\n   min: 1\n  h: {}\n", "line 5: not valid YAML"},
		{oneAccount + "\n# caf\xe9 x\ngroups: {}\n", "line 3: not valid YAML: invalid trailing UTF-8 octet; save the file as UTF-8"},
		{oneAccount + "groups:\n  g: *gone\n  h: {}\n", "line 3: not valid YAML: an alias names no earlier anchor"},
		{"```yaml\n" + oneAccount + "```\n", "line 1: not valid YAML: remove the Markdown fence"},
		{oneAccount + "groups:\n  g:\n    max:\u00a01\n    min: 1\n", "line 4: not valid YAML: the line holds a no-break space"},
		{withGroup("max:\u00a01"), "groups.g.max: the line holds a no-break space"},
		{oneAccount + "groups: &g {g: *g}", "line 2: an alias stands inside its own anchor"},
		{aliasBomb("[%s]"), "too large once its aliases are written out"},
		{aliasBomb("{<<: [%s]}"), "too large once its aliases are written out"},
		{oneAccount, "line 1: groups is required"},
		{"accounts: {}\ngroups: {g: {max: 1}}", "line 1: accounts: want at least one account"},
		{oneAccount + "default: {max: 1}\ngroups: {g: , h: }", `line 2: default: unknown key; did you mean "defaults"?`},
		{oneAccount + "groups:\n  g: {max: 1}\n  g: {max: 2}", "line 4: groups.g: duplicate key; it is already set on line 3"},
		{oneAccount + "groups: {a.b: {max: 1}}", `group name "a.b" must be`},
		{oneAccount + "groups: {g: 5}", "groups.g: want a mapping"},

		{withGroup("mx: 1"), `line 2: groups.g.mx: unknown key; did you mean "max"?`},
		{withGroup("max:1"), "groups.g.max: put a colon and a space"},
		{withGroup("max: 1, MAX: 2"), "groups.g.max: duplicate key"},
		{withGroup("max: "), "groups.g: max is required"},
		{withGroup("min: 2, max: 5001"), `groups.g.max: want a whole number from 0 to 5000, got "5001"`},
		{withGroup("max: 1.5"), "want a whole number"},
		{withGroup("max: [1]"), "got a list"},
		{withGroup("max: !env MAX"), "YAML tags are not supported"},
		{withGroup("max: 1, min: 2"), "groups.g.min: min (2) is above max (1)"},
		{withGroup("max: 1, account: dve"), `unknown account "dve"; did you mean "dev"?`},
		{withGroup("max: 1, account: DEV"), `unknown account "DEV"; did you mean "dev"?`},
		{withGroup("max: 1, pollInterval: 2"), "want a duration with a unit"},
		{withGroup("max: 1, pollInterval: 0"), "want a duration above 0"},
		{withGroup("max: 1, scaleDownDelay: -1s"), "want a duration of 0 or more"},
		{withGroup("max: 1, heal: maybe"), "want true or false"},
		{withGroup("max: 1, retry: {initial: 2m, max: 1m}"), "retry.initial (2m0s) is above retry.max (1m0s)"},
		{withGroup("max: 1, rollout: {maxSurge: 0}"), "both 0"},
		{withGroup("max: 1, drain: {via: nat}"), `did you mean "nats"?`},
		{withGroup("max: 1, drain: {via: http}"), "drain.via: via: http needs drain.url"},
		{withGroup("max: 1, drain: {via: command}"), "via: command needs drain.command"},
		{withGroup("max: 1, drain: {url: 'http://h'}"), "drain.url is only for via: http"},
		{"defaults: {drain: {via: nats, command: x}}\n" + withGroup("max: 1"), "line 1: defaults.drain.command: drain.command is only for via: command"},
		{withGroup("max: 1, drain: {via: http, url: 'h:9000'}"), "drain.url: want an http or https URL"},
		{withGroup("max: 1, drain: {via: http, url: 'http://{{node.ip}}'}"), "unknown placeholder; want one of {{group}}, {{node.address}}"},
		{withGroup("max: 1, drain: {via: command, command: ' '}"), "want a command for sh"},
		{withGroup("max: 1, drain: {via: command, command: []}"), "want a command for sh"},
		{withGroup("max: 1, drain: {via: command, command: {a: b}}"), "want a list"},
		{withGroup("max: 1, drain: {via: command, command: 'a $(b {{node.id}})'}"), `write "$SCALER_NODE_ID" instead`},
		{withGroup("max: 1, sources: {w: {actions: [clam]}}"), `sources.w.actions[0]: unknown action "clam"; did you mean "claim"?`},
		{withGroup("max: 1, template: {memory: 16}"), "such as 15Gi"},
		{withGroup("max: 1, template: {memory: 99999999Pi}"), "such as 15Gi"},
		{withGroup("max: 1, template: {cpu: four}"), "number of cores"},
		{withGroup("max: 1, template: {taints: [gpu]}"), "want a taint"},
		{withGroup("max: 1, spec: {sise: s}"), `groups.g.spec.sise: unknown key; did you mean "size"?`},
		{withGroup("max: 1, spec: {size: huge}, fallbacks: [{bootTime: 1s}]"), "groups.g.spec: stock: a huge size needs it"},
		{withGroup("max: 1, fallbacks: [{size: huge}]"), "groups.g.fallbacks[0]: stock: a huge size needs it"},
		{withSchedule("count: 1"), "schedules[0]: cron is required"},
		{withSchedule("count: 4, cron: '@daily'"), `schedule "s" holds 4 nodes, more than max (3)`},
		{withSchedule("count: 1, cron: '0 8 * *'"), "want five cron fields"},
		{withSchedule("count: 1, cron: 'TZ=UTC'"), "under timezone"},
		{withSchedule("count: 1, cron: '@every 1h'"), "@every names no fixed times"},
		{withSchedule("count: 1, cron: '0 0 30 2 *'"), "never comes"},
		{withSchedule("count: 1, cron: '@daily', timezone: Local"), "want a time zone"},
		{withSchedule("count: 1, cron: '@daily', timezone: Mars/Base"), "want a time zone"},
		{withSchedule("count: 1, cron: '@daily'}, {name: s, duration: 1h, count: 1, cron: '@daily'"), `is also named "s"`},
		{withSchedule("cron: '@daily'"), "schedules[0]: give either count"},
		{withSchedule("cron: '@daily', count: 1, spares: 1"), "schedules[0]: give either count"},
		{withSchedule("cron: '@daily', spars: 1"), `did you mean "spares"?`},
		{withSchedule("cron: '@daily', spares: 4"), `schedules[0].spares: schedule "s" keeps 4 spares, more than max (3)`},
		{withGroup("max: 1, spares: 2"), "groups.g.spares: the group keeps 2 spares, more than max (1); ask for fewer"},
		{withGroup("max: 1, reuse: nevr"), `did you mean "never"?`},
		{withGroup("max: 1, maxAge: 10m, bootTimeout: 10m"), "groups.g.maxAge: maxAge (10m0s) is not above bootTimeout"},
		{withGroup("max: 1, maxUnhealthy: 101%"), "want a percentage from 0% to 100%"},
		{withGroup("max: 1, maxRemoval: 0"), "or off for no limit"},
		{withGroup("max: 1, admins: ['']"), "admins[0]: want a name"},
		{withGroup("max: 1, checkIn: true"), "groups.g.checkIn: want {url: "},
		{withGroup("max: 1, checkIn: {url: 'https://h/v1/node/check-in'}"), "leave out /v1/node"},
		{withGroup("max: 1, checkIn: {timeout: 1m}"), "groups.g.checkIn: checkIn needs url"},
		{withGroup("max: 1, checkIn: {url: 'nats://h'}"), "checkIn.url: want a full URL"},
		{withGroup("max: 1, checkIn: {url: 'https://me:pw@h'}"), "without a user name"},
		{withGroup("max: 1, checkIn: {url: 'https://h/#a'}"), "without a query, a fragment"},
		{withGroup("max: 1, checkIn: {url: 'https://h', timeout: 999ms}"), "want a duration of 1s or more"},
		{withGroup("max: 1, checkIn: {url: 'https://h'}, maxUnhealthy: off"), "maxUnhealthy cannot be off"},
		{counting + "groups: {g: {max: 1, spec: {poolID: p}, checkIn: {url: 'https://h'}}}", "provider counting share one template"},

		{withAccount("dir: x"), "accounts.a: provider is required"},
		{withAccount("provder: files, dir: x"), `did you mean "provider"?`},
		{withAccount("provider: fils, dir: x"), `unknown provider "fils"; did you mean "files"?`},
		{withAccount("provider: files"), "accounts.a: dir is required"},
		{withAccount("provider: files, dirr: x"), `did you mean "dir"?`},
		{withAccount("provider: metal, setleTime: 1s"), `did you mean "settleTime"?`},
		{withAccount("provider: counting, region: moon"), "accounts.a.region: no such region"},
		{withAccount("provider: open, endpoint: 'http://127.0.0.1'"), "takes no endpoint"},
		{withAccount("provider: metal, endpoint: api.example.com"), "want a full URL"},
		{withAccount("provider: open, rateLimit: {burst: 2}"), "perSecond is required"},
		{withAccount("provider: open, rateLimit: {perSecond: NaN}"), "want a number above 0"},
		{"accounts: {a b: {provider: open}}\ngroups: {}", `accounts."a b": an account's name`},
		{"accounts: {a: {provider: open}, b: {provider: open}}\ngroups: {g: {max: 1}}", "account is required"},
		{counting + "groups: {g: {max: 1}}", "groups.g.spec: poolID is required"},
		{counting + "groups: {g: {max: 1, spec: {poolID: p}, fallbacks: [{}]}}", "takes no fallbacks"},
		{racks + "groups: {g: {max: 1, spec: {rack: r}, fallbacks: [{rack: s}]}}", "fallbacks[0].rack: a fallback cannot change rack"},
		{"accounts: {a: {provider: counting, region: r}, b: {provider: counting, region: r}}\ngroups:\n" +
			"  g: {account: a, max: 1, spec: {poolID: p}}\n  h: {account: b, max: 1, spec: {poolID: p}}", `line 4: groups.h: group "g" on line 3 names the same machines`},
	} {
		if faults := faultsOf(t, c.file); len(faults) != 1 || !strings.Contains(faults.Error(), c.want) {
			t.Errorf("got:\n%v\nwant only: %s\nin:\n%s", faults, c.want, shorten(c.file))
		}
	}
}

func TestAllFaultsAreListedOnceByLine(t *testing.T) {
	equal(t, "faults", faultsOf(t, `x-base: &base {heal: 3}
groups:
  a: {<<: *base}
  b: {<<: *base}
  c: {max: 1}
defaults:
  pollInterval: soon
  min: 3
  max: 2
  spec: {sise: s, start: bad-command}
accounts: {dev: {provider: files}}
`).Error(), `line 1: groups.a.heal: want true or false, got "3"
line 5: groups.c.max: min (3) is above max (1)
line 7: defaults.pollInterval: want a duration such as 500ms, 30s, 10m or 1h30m, got "soon"
line 8: defaults.min: min (3) is above max (2)
line 10: defaults.spec.sise: unknown key; did you mean "size"?
line 10: defaults.spec.start: cannot run (private)
line 11: accounts.dev: dir is required`)
}

func TestFaultsQuoteNoSecret(t *testing.T) {
	for _, file := range []string{
		withAccount("provider: metal, tokn: s3cret"),
		withAccount("provider: metal, token:s3cret"),
		withAccount("provider: metal, token=s3cret"),
		withAccount("provider: metal, token: a,s3cret"),
		withAccount("provider: metal, tokenFile: a,s3cret"),
		withAccount("provider: metal, token: *s3cret"),
		withAccount("provider: metal, token: !s3cret "),
		withAccount("provider: metal, token: [s3cret]"),
		withAccount("provider: metl, token: s3cret"),
		withAccount("provider: metal, endpoint: 'https://me:s3cret@example.com'"),
		withAccount("provider: metal, endpoint: 'https://example.com/?key=s3cret'"),
		withGroup("max: 1, drain: {via: http, url: 'http://h:s3cret'}"),
		withGroup("max: 1, drain: {via: command, command: 'a s3cret {{s3cret}}'}"),
		withGroup("max: 1, spec: s3cret"),
		withGroup("max: 1, spec: {pin: s3cret}"),
		withGroup("max: 1, spec: {env: {s3cret: [1]}}"),
		withGroup("max: 1, spec: {start: bad s3cret}"),
		withGroup("max: 1, fallbacks: [{start: bad s3cret}]"),
	} {
		if faults := faultsOf(t, file); strings.Contains(faults.Error(), "s3cret") {
			t.Errorf("%v\nin:\n%s", faults, file)
		}
	}
}
