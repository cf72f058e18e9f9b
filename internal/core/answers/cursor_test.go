package answers_test

import (
	"slices"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/core/answers"
)

func TestWhereReadingResumes(t *testing.T) {
	// run is the messages from one sequence to another, a second apart.
	run := func(first, last uint64, from int64) (places []answers.Cursor) {
		for sequence := first; sequence <= last; sequence++ {
			places = append(places, answers.Cursor{Sequence: sequence, Time: time.Unix(from+int64(sequence-first), 0)})
		}
		return places
	}
	cursor := answers.Cursor{Sequence: 1000, Time: time.Unix(1000, 0)}
	for name, c := range map[string]struct {
		stream    []answers.Cursor
		want      uint64
		mostReads int
	}{
		"untouched":                  {run(1, 2000, 1), 1000, 1},
		"its own message deleted":    {append(run(1, 999, 1), run(1001, 2000, 1001)...), 999, 12},
		"the end purged":             {run(1, 300, 1), 300, 12},
		"expired":                    {run(1500, 2000, 1500), 0, 2},
		"empty":                      {nil, 0, 2},
		"made again":                 {run(1, 2000, 5000), 0, 2},
		"restored and written to":    {append(run(1, 700, 1), run(701, 2000, 5000)...), 700, 12},
		"a leader with a slow clock": {append(run(1, 999, 1), run(1001, 2000, 900)...), 999, 12},
	} {
		reads := 0
		got, err := cursor.Resume(func(from uint64) (answers.Cursor, error) {
			reads++
			if i := slices.IndexFunc(c.stream, func(place answers.Cursor) bool { return place.Sequence >= from }); i >= 0 {
				return c.stream[i], nil
			}
			return answers.Cursor{}, nil
		})
		if err != nil || got != c.want || reads > c.mostReads {
			t.Errorf("%s: after %d in %d reads (%v), want after %d in at most %d", name, got, reads, err, c.want, c.mostReads)
		}
	}
}
