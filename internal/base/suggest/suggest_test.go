package suggest

import (
	"strings"
	"testing"
)

func TestNearest(t *testing.T) {
	known := []string{"id", "add", "gpu", "gpu2", "count", "dryRun", "remove", "scaleDownDelay", "größe"}
	for word, want := range map[string]string{
		"count": "count", "COUNT": "count", "cuont": "count", "cont": "count", "counts": "count",
		"dry_run": "dryRun", "gup": "gpu", "gpu3": "gpu", "gpu22": "gpu2", "ids": "id", "remvoe": "remove",
		"scale_down_delay": "scaleDownDelay", "grüße": "größe",
		"": "", "x": "", "ci": "", "delete": "", "color": "", strings.Repeat("count", 1<<16): "",
	} {
		if got, ok := Nearest(word, known); got != want || ok != (want != "") {
			t.Errorf("Nearest(%.20q) = %q, %v; want %q", word, got, ok, want)
		}
	}
	if got, ok := Nearest("add", nil); ok {
		t.Errorf("with nothing known, got %q", got)
	}
}
