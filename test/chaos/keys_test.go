package main

import (
	"fmt"
	"testing"
)

func TestAKeyStandsForOneStep(t *testing.T) {
	line := func(group, key, call string, count int) string {
		return fmt.Sprintf(`{"level":"info","group":%q,"step":%q,"count":%d,"call":%q,"message":%q}`+"\n", group, key, count, call, callLine)
	}
	first := line("web", "k1", "grow", 2)
	for _, c := range []struct {
		name, next string
		want       int
	}{
		{"a resend", first, 0},
		{"another key", line("web", "k2", "grow", 1), 0},
		{"another group", line("ci", "k1", "grow", 1), 0},
		{"half a line", line("web", "k1", "grow", 1)[10:], 0},
		{"another count", line("web", "k1", "grow", 1), 1},
		{"another call", line("web", "k1", "remove", 2), 1},
	} {
		keys, v := keyring{alarm: newAlarm()}, verdict{}
		keys.read([]byte(first + c.next))
		if keys.judge(v); len(v[reusedKey]) != c.want || len(keys.alarm) != c.want {
			t.Errorf("%s: found %q and raised %d alarms, want %d", c.name, v[reusedKey], len(keys.alarm), c.want)
		}
	}
}
