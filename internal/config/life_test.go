package config

import (
	"testing"
	"time"

	"github.com/scaler/scaler/internal/core/settings"
)

func TestTheKeysOfAMachinesLife(t *testing.T) {
	want := withoutSpecs(mustParse(t, "defaults: {pollInterval: 3s, retry: {initial: 2s, attempts: 5}}\n"+withGroup("max: 50")).Groups["g"])
	want.SingleUse, want.Spares, want.MaxAge, want.BootTimeout = true, 3, 24*time.Hour, 10*time.Minute
	want.CheckIn = settings.CheckIn{URL: "https://scaler.example.com", Timeout: time.Minute}
	want.MaxUnhealthy, want.MaxRemoval, want.Admins = &settings.Share{N: 30, Percent: true}, 10, []string{"leads", "ops"}
	want.Sources = map[string]settings.Source{"prod": {Priority: 10}, "batch": {Priority: -1}}
	want.Schedules = []settings.Schedule{{Name: "office", Cron: "@daily", Timezone: "UTC", Duration: 10 * time.Hour, Spares: 8}}
	equal(t, "jobs", withoutSpecs(mustParse(t, fullFile(t)).Groups["jobs"]), want)
}

func TestCheckInTurnsOnReplacement(t *testing.T) {
	groups := mustParse(t, oneAccount+`defaults: {max: 5, checkIn: {url: "http://h"}}
groups: {usual: , own: {maxUnhealthy: 3, checkIn: {timeout: 1s}}, off: {checkIn: off}, alone: {checkIn: off, maxUnhealthy: 100%}}`).Groups
	equal(t, "usual", groups["usual"].Settings.CheckIn, settings.CheckIn{URL: "http://h", Timeout: 2 * time.Minute})
	equal(t, "own", groups["own"].Settings.CheckIn, settings.CheckIn{URL: "http://h", Timeout: time.Second})
	for name, want := range map[string]*settings.Share{"usual": {N: 20, Percent: true}, "own": {N: 3}, "off": nil, "alone": {N: 100, Percent: true}} {
		equal(t, name, groups[name].Settings.MaxUnhealthy, want)
	}
}

func TestAGroupCanUndoEveryDefault(t *testing.T) {
	undone := mustParse(t, `defaults: {reuse: never, spares: 2, maxAge: 1d, bootTimeout: 5m, checkIn: {url: "http://h", timeout: 1m},
  maxUnhealthy: 2, maxRemoval: 3, admins: ops}
`+withGroup("max: 1, reuse: always, spares: 0, maxAge: off, bootTimeout: 0, checkIn: false, maxUnhealthy: Off, maxRemoval: off, admins: []"))
	equal(t, "group", undone.Groups["g"], mustParse(t, withGroup("max: 1")).Groups["g"])
}

func TestWarningsOfAMachinesLife(t *testing.T) {
	config := mustParse(t, `accounts: {cloud: {provider: metal}}
defaults: {max: 3, drain: {via: none}}
groups:
  a: {reuse: never, scaleDownDelay: 1m}
  b: {min: 2, spares: 2}
  c: {min: 3, maxAge: 1d}
  d: {min: 3, maxAge: 1d, rollout: {maxUnavailable: 1}}
  e: {maxUnhealthy: 0}
  f: {checkIn: {url: "https://[::1]:8080"}, spec: {userData: "{{scaler.token}}"}}
  g: {checkIn: {url: "http://scaler.example.com"}, spec: {userData: "{{scaler.token}}"}}
  h: {checkIn: {url: "https://h"}, spec: {userData: "{{scaler.token}}"}, fallbacks: [{metro: da, userData: other}]}
  i: {spec: {userData: "{{scaler.token}}"}}
  j: {admins: [default, "*"]}
`)
	equal(t, "warnings", Faults(config.Warnings).Error(),
		`line 4: groups.a.scaleDownDelay: under reuse: never, scaleDownDelay keeps no node that a claim has held; use spares to have nodes waiting
line 5: groups.b.spares: the group keeps 2 spares on top of min (2), more than max (3)
line 6: groups.c.maxAge: maxAge replaces no node, as min and max (3) leave no room for a successor; raise max, or set rollout.maxUnavailable
line 8: groups.e.maxUnhealthy: one unhealthy node is always replaced, so 0 counts as 1; to have none replaced, write off
line 9: groups.f.checkIn.url: on a node, checkIn.url names the node itself; give the gateway's address as the nodes reach it
line 10: groups.g.checkIn.url: over plain http, the nodes' tokens and bootstrap data can be read on the way; use https unless the network is private
line 11: groups.h.checkIn: the user data of fallback metro=da,userData=(private) has no {{scaler.token}}, so its nodes cannot check in and never become ready; have it start an agent with that token
line 12: groups.i.spec: the user data of spec has {{scaler.token}}, which is filled in only with checkIn; set checkIn.url
line 13: groups.j.admins: every request that names no source is then an admin's
line 13: groups.j.admins: * is no wildcard here, but the name of one source`)
}
