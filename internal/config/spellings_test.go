package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestDaysMeanTheSameAsTheirHours(t *testing.T) {
	const settings = "max: 1, scaleDownDelay: %s, resyncInterval: %s, spec: {bootTime: %s}"
	days := mustParse(t, withGroup(fmt.Sprintf(settings, "2d", "30d", "1d12h")))
	hours := mustParse(t, withGroup(fmt.Sprintf(settings, "48h", "720h", "36h")))
	equal(t, "groups", days.Groups, hours.Groups)
}

// The record holds the line, and workers of every release run it through the same library.
func TestWeekdaysAreStoredAsEveryReleaseReadsThem(t *testing.T) {
	for written, stored := range map[string]string{
		"7": "0", "6,7": "6,0", "1-7": "1,2,3,4,5,6,0", "5-7": "5,6,0", "0-7": "0,1,2,3,4,5,6,0", "7-7": "0", "7-2": "0,1,2", "07": "0",
		"sat-sun": "6,0", "Fri-Mon": "5,6,0,1", "6-0": "6,0", "mon-sun": "1,2,3,4,5,6,0", "sat-7": "6,0", "1-7/2": "1,3,5,0",
		"mon-wed,7": "mon-wed,0", "saturday,Sunday": "6,0", "monday-friday": "1,2,3,4,5", "tues,thurs": "2,4",
		"*": "*", "?": "?", "*/2": "*/2", "*/7": "*/7", "1/2": "1/2", "0": "0", "0-6": "0-6", "sun-sat": "sun-sat", "sun-sun": "sun-sun", "mon-fri": "mon-fri",
	} {
		config := mustParse(t, withSchedule("count: 1, cron: '7 7 7 7 "+written+"'"))
		equal(t, written, config.Groups["g"].Settings.Schedules[0].Cron, "7 7 7 7 "+stored)
	}
	for _, written := range []string{"8", "1-8", "-7", "7-", "5-7/0", "5-7/", "1-2-7", "s", "sundae"} {
		if faults := faultsOf(t, withSchedule("count: 1, cron: '0 8 * * "+written+"'")); !strings.Contains(faults.Error(), "five cron fields") {
			t.Errorf("%s: %v", written, faults)
		}
	}
}

func TestAQuotaThatCanBeSteppedAroundGetsAWarning(t *testing.T) {
	for source, want := range map[string]string{
		"max: 2":                            "add and set",
		"max: 0, actions: [claim, ADD]":     "with add,",
		"max: 2, actions: set":              "with set,",
		"max: 2, actions: [claim, release]": "",
		"max: 2, actions: []":               "",
		"actions: [add, set]":               "",
	} {
		file := oneAccount + "defaults: {max: 5, sources: {web: {" + source + "}}}\ngroups: {g: {}, h: {}}"
		warnings := Faults(mustParse(t, file).Warnings)
		if len(warnings) != min(len(want), 1) || !strings.Contains(warnings.Error(), want) {
			t.Errorf("%s: %v", source, warnings)
		}
	}
}
