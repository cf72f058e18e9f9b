package github

import (
	"testing"
	"time"
)

func TestLevelDoubtsAStuckCount(t *testing.T) {
	type step struct {
		minute, assigned, running, idle int
		// event is about one job. With none, a whole wait was quiet.
		event string
		want  int
	}
	for name, steps := range map[string][]step{
		"messages are not counted":            {{0, 1, 0, 0, "JobAssigned", 1}, {0, 1, 0, 0, "JobAssigned", 1}, {0, 1, 0, 0, "JobCompleted", 1}},
		"running jobs count":                  {{0, 0, 3, 0, "", 3}},
		"an unseen job starts":                {{0, 0, 0, 0, "JobAssigned", 1}, {1, 0, 0, 0, "", 1}, {2, 0, 1, 0, "JobStarted", 1}},
		"an idle runner disproves it":         {{0, 0, 0, 1, "JobAssigned", 1}, {1, 0, 0, 1, "", 0}},
		"it is not announced again":           {{0, 0, 0, 0, "JobAssigned", 1}, {7, 0, 0, 0, "", 0}},
		"the count catches up":                {{0, 0, 0, 0, "JobAssigned", 1}, {1, 1, 0, 0, "", 1}, {2, 0, 0, 0, "", 0}},
		"jobs that wait for machines are not": {{0, 9, 0, 0, "", 9}, {60, 9, 0, 0, "", 9}, {61, 9, 0, 1, "", 9}, {66, 9, 1, 0, "", 9}, {68, 9, 1, 1, "", 9}},
		"new jobs come on top of phantoms":    {{0, 9, 0, 9, "", 9}, {5, 9, 0, 9, "", 9}, {6, 9, 0, 9, "", 1}, {7, 12, 1, 0, "", 4}, {60, 9, 0, 1, "", 1}},
		"only those that always waited":       {{0, 9, 0, 1, "", 9}, {3, 4, 0, 1, "", 4}, {6, 9, 0, 1, "", 6}},
		"a phantom starts":                    {{0, 9, 0, 9, "", 9}, {6, 9, 0, 9, "", 1}, {7, 9, 1, 0, "JobStarted", 9}},
		"the count mends":                     {{0, 9, 0, 9, "", 9}, {6, 9, 0, 9, "", 1}, {7, 0, 0, 1, "", 0}},
	} {
		l, start := level{patience: 6 * time.Minute}, time.Now()
		for i, s := range steps {
			counts := statistics{Assigned: &s.assigned, Running: s.running, Idle: s.idle}
			if got := l.read(start.Add(time.Duration(s.minute)*time.Minute), counts, []event{{MessageType: s.event, JobID: "a"}}, s.event == ""); got != s.want {
				t.Errorf("%s, step %d: got %d, want %d", name, i, got, s.want)
			}
		}
	}
}
