package released

import (
	"slices"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/historytest"
	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestNodesOfFormat1EnterTheHistoryOnce(t *testing.T) {
	// The first worker dies as it writes a group's record anew, or as it stores a history.
	for _, fatal := range []string{"scale.state.group.*", "scale.history.*"} {
		t.Run(fatal, func(t *testing.T) {
			t.Parallel()
			s := open(t, "format1.json")
			before := s.inventory()
			written, err := s.conn.SubscribeSync(fatal)
			proctest.Must(t, err)
			proctest.Must(t, s.conn.Flush())
			kill := s.startWorker(2 * time.Second)
			_, err = written.NextMsgWithContext(proctest.Context(t))
			proctest.Must(t, err)
			kill()

			s.startWorker(proctest.Patience)
			before["parted"] = slices.Concat(before["parted"], ids(s.await("parted", "default", "unread").Added))
			for group, nodes := range before {
				stored := historytest.Await(t, s.conn, group, nodes, nil)
				if held := stored.Nodes(events.ChangeHeld); stored.Breaks > 0 || len(slices.Compact(slices.Clone(held))) != len(held) {
					t.Errorf("%s has the history %+v", group, stored)
				}
			}
		})
	}
}
