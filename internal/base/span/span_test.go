package span

import (
	"testing"
	"time"
)

func TestParse(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[string]time.Duration{
		"0": 0, "0d": 0, "1.5h": 90 * time.Minute, "2d": 2 * day, "30d": 30 * day, "1d12h": 36 * time.Hour, "12h1d": 36 * time.Hour,
		"1.5d": 36 * time.Hour, ".5d": 12 * time.Hour, "+1d": day, "-1d1h": -25 * time.Hour, "1d1µs": day + time.Microsecond,
		"1y2w3d": 382 * day, "106751d": 106751 * day,
	} {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("%q: got %s, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", "-", "d", "2", "1d2", "1dd", "1d-1h", "-+1d", ".d", "1..2d", "1e3d", " 1d", "106752d", "213504d", "106751d24h", "293y"} {
		if got, err := Parse(text); err == nil {
			t.Errorf("%q: got %s", text, got)
		}
	}
}
