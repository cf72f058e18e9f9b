package simulation

import (
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
)

func TestAPurgedRequestThatASlowFeedStillBringsDoesNotCountAgain(t *testing.T) {
	w := NewWorld(1, func(message string) { t.Fatal(message) })
	t.Cleanup(w.Close)
	g := w.AddGroup("g", Naming)
	first, second := w.join(w.config()), w.join(configuration{})
	second.fedAt = w.Now.Add(5 * time.Minute)
	id := g.Send(events.Request{Action: events.Add, Count: 1})
	w.Run(time.Minute)

	g.stream[0].purged, g.lapsed[id] = true, true
	first.crash()
	second.configure(w.config())
	if w.Settle(); len(g.Cloud.Machines) != 1 {
		t.Errorf("one add made %d machines", len(g.Cloud.Machines))
	}
}
