package streams

import (
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/worker"
)

func TestAPoolNamesThePermissionThatItLacks(t *testing.T) {
	r := newRig(t, account{denied: []string{"scale.request.>"}})
	r.start(func(o *worker.Options) { o.Config = append(o.Config, "pools: {ci: {groups: [demo]}}"...) })
	r.send("ci", `{"id": "a", "action": "claim", "name": "job", "count": 1}`)
	eventually(t, "status to say why", func() bool {
		status, err := r.client.Status(r.ctx(), "ci")
		return err == nil && status.LastError != nil && strings.Contains(status.LastError.Message, "permission to publish to scale.request.*.*")
	})
	var result events.Result
	// On a slow machine a request may expire before it is read.
	for timeout := time.Second; result.ID == "" || result.Reason == events.Expired; timeout *= 2 {
		var err error
		result, err = r.client.Do(r.ctx(), "ci", events.Request{Action: events.Claim, Name: "other", Count: 1, Timeout: timeout})
		must(t, err)
	}
	if result.Outcome != events.Failed || !strings.Contains(result.Message, "permission to publish to scale.request.*.*") {
		t.Errorf("the result is %s: %s", result.Outcome, result.Message)
	}
	r.do(add("plain", 1))
	if told := strings.Count(r.logged(), "cannot send requests to the pool's members"); told != 1 {
		t.Errorf("the worker said why %d times", told)
	}
}
