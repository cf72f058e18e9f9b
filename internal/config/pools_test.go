package config

import (
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/core/settings"
)

func withPools(pools string) string {
	return oneAccount + "groups: {spot: {max: 3}, steady: {max: 4}}\npools: {" + pools + "}"
}

func TestAPoolTakesItsSettingsFromItsMembersAndTheDefaults(t *testing.T) {
	config := mustParse(t, oneAccount+`
defaults: {pollInterval: 1s, retry: {attempts: 3}, spares: 1, sources: {web: {}}, drain: {via: kubernetes}}
groups:
  a: {max: 3, admins: [ops, root]}
  b: {max: 4, admins: [root]}
  c: {max: 5000}
pools:
  ci: {groups: [b, a], retry: {initial: 2m}}
  other: {groups: [a, b], retry: {initial: 2m}}
  all: {groups: [a, c]}`)
	equal(t, "settings", *config.Groups["ci"].Settings, settings.Settings{
		Account: settings.PoolAccount, Provider: settings.PoolProvider, Home: settings.PoolProvider, Specs: []settings.Spec{{}},
		Members: []string{"b", "a"}, Max: 7, Admins: []string{"root"},
		Retry:        settings.Retry{Initial: 2 * time.Minute, Max: 2 * time.Minute, Attempts: 3},
		PollInterval: time.Second, ResyncInterval: 5 * time.Minute, CallTimeout: 10 * time.Minute, SettleTime: defaultSettleTime,
	})
	equal(t, "a member's admins", config.Groups["a"].Settings.Admins, []string{"ops", "root"})
	equal(t, "max", config.Groups["all"].Settings.Max, settings.MaxNodes)
	equal(t, "groups that need a cluster", config.KubernetesGroups(), []string{"a", "b", "c"})
	if config.Groups["ci"].Digest == config.Groups["other"].Digest {
		t.Error("the order of members is not in the digest")
	}
}

func TestAPoolLeavesItsMembersDigestsAlone(t *testing.T) {
	equal(t, "digest", mustParse(t, withPools("ci: {groups: spot}")).Groups["spot"].Digest, mustParse(t, withPools("")).Groups["spot"].Digest)
}

func TestOneMistakeInAPoolIsOneFault(t *testing.T) {
	for file, want := range map[string]string{
		withPools("ci: {groups: [spot, stedy]}"):                                    `line 3: pools.ci.groups[1]: unknown group "stedy"; did you mean "steady"?`,
		withPools("ci: {groups: [spot, all]}, all: {groups: [spot]}"):               `"all" is a pool`,
		withPools("ci: {groups: [ci]}"):                                             `"ci" is a pool`,
		withPools("spot: {groups: [spot, steady]}"):                                 "pools.spot: the group on line 2 has this name",
		withPools("ci: {groups: []}"):                                               "want at least one group",
		withPools("ci: {}"):                                                         "groups is required",
		withPools("ci: [spot]"):                                                     "want a mapping",
		withPools("ci: {groups: {spot: 1}}"):                                        "want a list",
		withPools("ci: {groups: [spot, steady, spot]}"):                             `groups[2]: group "spot" is listed twice`,
		withPools("a.b: {groups: [spot]}"):                                          `name "a.b" must be`,
		withPools("ci: {groups: [spot], max: 3}"):                                   "pools.ci.max: unknown key",
		withPools("ci: {groups: [spot], retry: {initial: 2s, max: 1s}}"):            "retry.initial (2s) is above retry.max (1s)",
		oneAccount + "groups: {g: {account: x, max: 1}}\npools: {p: {groups: [g]}}": `unknown account "x"`,
	} {
		if faults := faultsOf(t, file); len(faults) != 1 || !strings.Contains(faults.Error(), want) {
			t.Errorf("got %v, want only %q, in:\n%s", faults, want, file)
		}
	}
}
