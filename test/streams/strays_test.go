package streams

import (
	"fmt"
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/worker"
)

const madeUp = 200

// readsToList is how many calls it takes a client to learn that demo is the only group.
func (r *rig) readsToList() uint64 {
	r.t.Helper()
	before := r.conn.Stats().OutMsgs
	statuses, err := r.client.Statuses(r.ctx())
	if err != nil || len(statuses) != 1 {
		r.t.Fatalf("the groups are %v: %v", statuses, err)
	}
	return r.conn.Stats().OutMsgs - before
}

func TestMadeUpGroupsAreAnsweredAndLeaveNothingToRead(t *testing.T) {
	r := newRig(t, account{})
	w := r.start()
	usual := r.readsToList()
	for i := range madeUp {
		r.send(fmt.Sprint("g", i), `{"id":"x","action":"add","count":1}`)
	}
	r.expectNodes(0)
	if reads := r.readsToList(); reads > usual+madeUp/2 {
		t.Errorf("while they wait, a list takes %d calls; it took %d", reads, usual)
	}
	for i := range madeUp {
		result, err := r.client.Wait(r.ctx(), client.Receipt{Group: fmt.Sprint("g", i), Source: "default", ID: "x"})
		if err != nil || result.Reason != events.UnknownGroup {
			t.Fatalf("%+v: %v", result, err)
		}
	}
	eventually(t, "a list to cost what it did", func() bool { return r.readsToList() <= usual })

	// A refusal stands even when its result has expired and the group has come to exist.
	w.stop()
	must(t, r.stream(results).Purge(r.ctx()))
	r.start(func(o *worker.Options) { o.Config = []byte(strings.Replace(configuration, "demo", "g7", 1)) })
	if result, err := r.client.Do(r.ctx(), "g7", add("y", 2)); err != nil || result.TargetAfter != 2 {
		t.Errorf("%+v: %v", result, err)
	}
}

// storeOldRecords writes what the first release kept for each made-up group.
func (r *rig) storeOldRecords(groups int) {
	for i := range groups {
		_, err := r.js.Publish(r.ctx(), fmt.Sprint("scale.state.group.g", i), fmt.Appendf(nil, `{"format":1,"id":"a","group":"g%d","base":0}`, i))
		must(r.t, err)
	}
}

func TestOldRecordsOfMadeUpGroupsAreCleared(t *testing.T) {
	r := newRig(t, account{})
	w := r.start()
	usual := r.readsToList()
	w.stop()
	r.storeOldRecords(madeUp)
	r.start()
	// The first worker's last heartbeat is one more read.
	eventually(t, "a list to cost what it did", func() bool { return r.readsToList() <= usual+1 })
}
