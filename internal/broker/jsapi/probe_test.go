package jsapi

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
)

func ledBy(leader string, followersHeard time.Duration) description {
	d := description{Cluster: &jetstream.ClusterInfo{Leader: leader, Replicas: []*jetstream.PeerInfo{{Active: followersHeard}, {Active: time.Hour}}}}
	d.Config.Replicas = 3
	return d
}

func TestWhenAServerIsLeft(t *testing.T) {
	type answers = map[string]description
	sound, stranded, leaderless := ledBy("n1", time.Second), ledBy("n0", 3*time.Second), ledBy("", time.Second)
	for name, c := range map[string]struct {
		justMoved bool
		answers   answers
		// rounds is after how many it is left, or zero for never.
		rounds int
	}{
		"all is well":                      {false, answers{"a": sound, "b": sound}, 0},
		"it is silent":                     {false, nil, firstPatience},
		"its leaders have no followers":    {false, answers{"a": stranded, "b": stranded}, firstPatience},
		"one stream has an election":       {false, answers{"a": sound, "b": leaderless}, longPatience},
		"the next one waits for elections": {true, answers{"a": leaderless}, longPatience},
		"the next one is cut off":          {true, answers{"a": stranded}, firstPatience},
	} {
		r := newRoamer([]string{"a", "b"}, zerolog.Nop())
		if c.justMoved {
			r.round("first")
			r.round("this")
		}
		left := 0
		for round := range 3 * longPatience {
			if _, lost := r.round("this"); lost {
				left = round
				break
			}
			for stream, answer := range c.answers {
				r.hear(stream, answer)
			}
		}
		if left != c.rounds {
			t.Errorf("%s: left after %d rounds, want %d", name, left, c.rounds)
		}
	}
}
