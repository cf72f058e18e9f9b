package membership

import (
	"fmt"
	"testing"
)

func TestAJoiningWorkerTakesItsShareAndNothingElseMoves(t *testing.T) {
	before := Roster{{ID: "a"}, {ID: "b"}}
	after := Roster{{ID: "c"}, {ID: "b"}, {ID: "a"}}
	moved := 0
	for i := range 3000 {
		name := fmt.Sprint("ci-", i)
		if now := after.Assignee(name); now == "c" {
			moved++
		} else if now != before.Assignee(name) {
			t.Fatalf("%s moved between the old workers", name)
		}
	}
	if moved < 900 || moved > 1100 {
		t.Errorf("the third worker took %d of 3000 groups", moved)
	}
}

func TestAGroupGoesToTheNewestReleaseThatServesIt(t *testing.T) {
	for i := range 20 {
		name := fmt.Sprint("ci-", i)
		roster := Roster{{ID: "old", Format: 1, Catalog: Catalog{name: "x"}}, {ID: "new", Format: 2, Catalog: Catalog{name: "x"}}, {ID: "other", Format: 3}}
		if got := roster.Assignee(name); got != "new" {
			t.Fatalf("%s went to %s", name, got)
		}
	}
}
