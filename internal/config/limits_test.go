package config

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

// numbered repeats a format, which takes the number of each repeat.
func numbered(format string, count int) string {
	var text strings.Builder
	for n := range count {
		fmt.Fprintf(&text, format, n)
	}
	return text.String()
}

func allocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestSharedSourcesCostNoMoreForEachGroup(t *testing.T) {
	sources, groups := "{"+numbered("s%d: {}, ", 500)+"}", numbered("  g%[1]d: {max: %[1]d%%[1]s}\n", 200)
	for name, file := range map[string]string{
		"in defaults":     "defaults: {sources: " + sources + "}\ngroups:\n" + fmt.Sprintf(groups, ""),
		"under an anchor": "x-s: &s " + sources + "\ngroups:\n" + fmt.Sprintf(groups, ", sources: *s"),
	} {
		var config *Config
		if cost := allocatedBy(func() { config = mustParse(t, oneAccount+file) }); cost > 10<<20 {
			t.Errorf("%s: %d MiB for 200 groups", name, cost>>20)
		}
		last := config.Groups["g199"]
		if len(last.Settings.Sources) != 500 || last.Digest != digest(sortKeys(encode(last.Settings))) {
			t.Errorf("%s: %d sources, and the digest %s is not that of the whole settings", name, len(last.Settings.Sources), last.Digest)
		}
	}
}

func TestNestedMergesCostNoMoreThanFlatOnes(t *testing.T) {
	const depth = 300
	labels := strings.Repeat("{<<: ", depth) + "{" + numbered("k%d: v, ", 1000) + "}" + strings.Repeat("}", depth)
	if cost := allocatedBy(func() { mustParse(t, withGroup("max: 1, template: {labels: "+labels+"}")) }); cost > 10<<20 {
		t.Errorf("%d MiB", cost>>20)
	}
}

func TestAFileThatIsTooLargeIsRefusedCheaply(t *testing.T) {
	longText := strings.Repeat("x", 1<<20)
	for name, c := range map[string]struct{ file, want string }{
		"a long list":  {"x-a: [" + strings.Repeat("0,", maxEntries) + "]", "more than 1000000 entries"},
		"a block list": {"x-a:\n" + strings.Repeat("-\n", maxEntries), "more than 1000000 entries"},
		"blank lines":  {strings.Repeat("\n", 2<<20) + "a: b: c", "line 2097153: not valid YAML"},
		"defaults in many groups": {
			oneAccount + "defaults: {max: 1, spec: {start: " + longText + "}}\ngroups:\n" + numbered("  g%d: {spec: {}}\n", 400), "written out in each",
		},
		"a long cron line": {
			withGroup("max: 1, schedules: [{name: s, count: 1, duration: 1h, cron: " + strings.Repeat("0 ", 1<<19) + "}]"), "at most 4096 bytes",
		},
		"many fallbacks": {withGroup("max: 1, fallbacks: [" + numbered("{stock: %d}, ", maxFallbacks+1) + "]"), "at most 1000"},
		"a long spec in many fallbacks": {
			withGroup("max: 1, spec: {start: " + longText + "}, fallbacks: [" + numbered("{stock: %d}, ", 400) + "]"), "written out in each",
		},
	} {
		var faults Faults
		if cost := allocatedBy(func() { faults = faultsOf(t, c.file) }); cost > 40<<20 || len(faults) != 1 || !strings.Contains(faults.Error(), c.want) {
			t.Errorf("%s: %d MiB for %.200s", name, cost>>20, faults.Error())
		}
	}
}

func TestTheListOfFaultsEnds(t *testing.T) {
	faults := faultsOf(t, oneAccount+"groups:\n"+numbered("  g%d: {}\n", 2*maxFindings))
	if len(faults) != maxFindings+1 || !strings.Contains(faults[maxFindings].Message, "the list stops") {
		t.Errorf("%d faults, the last %v", len(faults), faults[len(faults)-1])
	}
}

func TestNoIntervalIsShortEnoughToSpin(t *testing.T) {
	for _, setting := range []string{
		"pollInterval: %s", "resyncInterval: %s", "callTimeout: %s", "soldOutTime: %s", "retry: {initial: %s}", "retry: {max: %s}",
		"drain: {timeout: %s}", "rollout: {readyTimeout: %s}", "schedules: [{name: s, cron: '@daily', count: 1, duration: %s}]",
	} {
		mustParse(t, withGroup("max: 1, "+fmt.Sprintf(setting, "10ms")))
		for _, short := range []string{"1ns", "9ms"} {
			if faults := faultsOf(t, withGroup("max: 1, "+fmt.Sprintf(setting, short))); !strings.Contains(faults.Error(), "10ms or more") {
				t.Errorf("%s: %v", setting, faults)
			}
		}
	}
}
