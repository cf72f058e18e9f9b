package scenario

import (
	"fmt"
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/fakecloud"
)

func TestARequestThatGrowsWhenItIsStoredSurvivesARestart(t *testing.T) {
	t.Parallel()
	// The second fills a request to the brim, and the record adds its source.
	for name, text := range map[string]string{"markup": strings.Repeat("<", 40), "long": strings.Repeat("x", 156), "separators": strings.Repeat("\u2028", 40)} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, fakecloud.Named)
			worker := w.start("web: {}")
			w.expectTarget(0)
			lists := w.inject(fakecloud.Observe, fakecloud.Fault{Hold: true})
			w.awaitHeld(lists)
			names := make([]string, 400)
			for i := range names {
				names[i] = fmt.Sprint(text, i)
			}
			fields := `"action":"protect","ttl":"90s","nodes":["` + strings.Join(names, `","`) + `"]`
			if name == "long" {
				fields = fields[:len(fields)-2] + strings.Repeat("x", events.MaxRequestBytes-len(request("protect", fields))) + `"]`
			}
			w.send("protect", fields)
			w.until("the request to be read", func() bool { return len(w.status().Open) == 1 })
			worker.stop()
			lists.Lift()
			w.start("web: {}")
			w.await("protect", events.UnknownNode)
		})
	}
}
