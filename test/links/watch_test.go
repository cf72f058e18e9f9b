package links

import (
	"testing"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/test/rigs/proctest"
)

// nats.go gives an ordered consumer up when a try to make it anew is refused, or is cut short by a move to another server.
func TestAWatchOutlivesItsConsumer(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	updates := must(r.client.Watch(r.ctx(), client.Filter{}))
	proctest.Must(t, r.js.DeleteStream(r.ctx(), results))
	eventually(t, "the consumer to be refused", func() bool { return r.refusals.Load() > 0 })

	r.startWorker()
	r.finish(adds(1)...)
	for update := range updates {
		if update.Result != nil {
			return
		}
	}
	t.Error("the watch showed no result")
}
