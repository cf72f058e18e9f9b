package store_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/test/rigs/storetest"
)

// A group's requests come in runs that are dense, sparse or absent, so any sample misleads.
func TestABacklogIsReadWholeAndInOrderHoweverItIsSpread(t *testing.T) {
	t.Parallel()
	_, s := storetest.Start(t)
	random := rand.New(rand.NewPCG(1, 2))
	subjects := map[string][]string{"a": {"a", "a.web", "a.ops"}, "b": {"b.web"}}
	want := map[string][]uint64{"absent": nil, "*": nil}
	var messages []*nats.Msg
	for run := range 30 {
		share, size := []float64{0, 0.03, 0.5, 1}[random.IntN(4)], 10
		length := random.IntN(100)
		if run == 20 {
			share, size, length = 1, 60<<10, 90
		}
		for range length {
			group := "b"
			if random.Float64() < share {
				group = "a"
			}
			subject := subjects[group][random.IntN(len(subjects[group]))]
			messages = append(messages, &nats.Msg{Subject: "scale.request." + subject, Data: make([]byte, size)})
			want[group] = append(want[group], uint64(len(messages)))
		}
	}
	for _, ack := range jsapi.PublishAll(t.Context(), s.Conn, messages) {
		must(t, ack.Err)
	}
	for group, sequences := range want {
		var got []uint64
		for after := uint64(0); ; after = got[len(got)-1] {
			limit := []int{1, 9, 50, 256}[random.IntN(4)]
			requests, err := s.Requests(t.Context(), group, after, limit)
			if must(t, err); len(requests) == 0 {
				break
			}
			size := 0
			for _, request := range requests {
				got, size = append(got, request.Sequence), size+len(request.Body)
			}
			if len(requests) > limit || (len(requests) < limit && size < 4<<20 && len(got) < len(sequences)) {
				t.Fatalf("%d requests of %d bytes, at a limit of %d", len(requests), size, limit)
			}
		}
		if !slices.Equal(got, sequences) {
			t.Errorf("group %s: read %v, want %v", group, got, sequences)
		}
	}
}
