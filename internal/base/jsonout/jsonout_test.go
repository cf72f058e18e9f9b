package jsonout_test

import (
	"encoding/json"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/base/jsonout"
)

func TestATimeIsWrittenAsEncodingJSONDoesOrNotAtAll(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	zones := []*time.Location{time.UTC, time.UTC, time.FixedZone("", 3600)}
	for range 20_000 {
		unit := []int64{1, 10, 1e3, 1e8, 1e9}[random.IntN(5)]
		at := time.Unix(random.Int64N(4e11)-1e11, random.Int64N(1e9)/unit*unit).In(zones[random.IntN(len(zones))])
		// A year that does not fit gives an error, and no bytes.
		want, _ := json.Marshal(at)
		if got := (jsonout.Buffer{}).OptionalTime("", at); string(got) != string(want) {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}
