package links

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestEveryRequestGetsItsResultUnderASmallMaxPayload(t *testing.T) {
	t.Parallel()
	r := newRig(t, "max_payload: 2KB")
	worker := r.startWorker()
	progress := must(r.store.Conn.SubscribeSync("scale.event.demo.node_ready"))

	claimed := must(r.client.Do(r.ctx(), "demo", events.Request{Action: events.Claim, Name: "big", Count: 60}))
	if claimed.NodeCount != 60 || claimed.AddedCount != 60 || len(claimed.Nodes) == 0 || !strings.Contains(string(claimed.Request), `"big"`) {
		t.Errorf("the claim ended as %+v", claimed)
	}
	if event := must(events.DecodeEvent(must(progress.NextMsgWithContext(r.ctx())).Data)); len(event.Nodes) == 0 {
		t.Errorf("the event names no node: %+v", event)
	}

	// The record is in parts by now, and another worker goes on from it.
	worker.Terminate(t)
	r.startWorker()
	wordy, hostile := add("wordy", 1), add(strings.Repeat("\x01", events.MaxNameBytes), 1)
	wordy.Reason, hostile.Source = strings.Repeat("x", 1900), hostile.ID
	r.finish(client.Submission{Group: "demo", Request: wordy}, client.Submission{Group: "demo", Request: hostile})
	r.finish(adds(100)...)
	r.finish(adds(100)...)
	must(r.js.Publish(r.ctx(), "scale.request.demo.web", fmt.Appendf(nil, `{"id":"garbled","action":"%s"}`, strings.Repeat("\\u0001", 300))))
	if result := must(r.client.Wait(r.ctx(), client.Receipt{Group: "demo", Source: "web", ID: "garbled"})); result.Reason != events.Invalid {
		t.Errorf("a garbled request ended as %+v", result)
	}
	r.expectNodes(162)
	if status := must(r.client.Status(r.ctx(), "demo")); status.Target != 162 {
		t.Errorf("the status has the target %d", status.Target)
	}
}

func TestARequestPastMaxPayloadIsRefusedBeforeAnyIsSent(t *testing.T) {
	t.Parallel()
	r := newRig(t, "max_payload: 2KB")
	batch := adds(3)
	batch[1].Request.Reason = strings.Repeat("x", 3000)
	if _, err := r.client.PublishAll(r.ctx(), batch); !errors.Is(err, client.ErrInvalid) || !strings.Contains(err.Error(), "max_payload of 2048") {
		t.Errorf("the error is %v", err)
	}
	proctest.Run(t, 2, r.publisher("admin", "add", "demo", "1", "--reason", batch[1].Request.Reason))
	if stored := must(r.store.Info(r.ctx(), requests)).State.Msgs; stored != 0 {
		t.Errorf("%d requests were stored", stored)
	}
}
