package jsapi

import "testing"

func TestOnlyAVersionBeforeTheOldestIsOutdated(t *testing.T) {
	for version, want := range map[string]bool{
		"2.9.30": true, "2.11.0": true, "2.11.6": true, "2.11.7": false, "2.11.10": false, "2.12.0-RC.1": false, "3.0.0": false, "": false,
	} {
		if Outdated(version) != want {
			t.Errorf("Outdated(%q) is %t", version, !want)
		}
	}
}
