package streams

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/pkg/events"
)

// flood sends requests of the forbidden source, each padded to a size, until NATS refuses one.
func (r *rig) flood(size int, group func(n int) string) {
	ctx := r.ctx()
	for n := 0; ; n++ {
		body := fmt.Sprintf(`{"action":"add","count":1,"reason":%q}`, strings.Repeat("<", size))
		if _, err := r.js.Publish(ctx, "scale.request."+group(n)+".flood", []byte(body)); err != nil {
			must(r.t, ctx.Err())
			return
		}
	}
}

func oneGroup(int) string { return "demo" }

// claimBriefly gets its nodes first, since on a slow machine the claim could end before they are ready.
func (r *rig) claimBriefly() {
	r.do(events.Request{Action: events.Claim, Name: "job", Count: 2})
	r.send("demo", `{"action":"claim","name":"job","count":2,"ttl":"2s"}`)
}

func (r *rig) awaitExpiry() {
	r.t.Helper()
	eventually(r.t, "the claim's nodes to go", func() bool {
		status, err := r.client.Status(r.ctx(), "demo")
		return err == nil && status.Size == 0 && len(status.Claims) == 0
	})
}

func TestAFloodOnOneSubjectStopsNobodyElse(t *testing.T) {
	t.Parallel()
	for _, size := range []int{0, 4050} {
		t.Run(fmt.Sprint(size, " bytes"), func(t *testing.T) {
			r := newRig(t, account{limits: "max_file: 4MB"})
			r.start()
			r.claimBriefly()
			r.flood(size, oneGroup)
			r.awaitExpiry()
			r.do(add("a", 1))
		})
	}
}

func TestAFloodThatFillsTheRequestsLeavesRoomForTheRest(t *testing.T) {
	t.Parallel()
	for _, size := range []int{0, 1000, 50_000} {
		t.Run(fmt.Sprint(size, " bytes"), func(t *testing.T) {
			r := newRig(t, account{limits: "max_file: 4MB"})
			r.start()
			r.claimBriefly()
			// A malformed name is refused at once.
			r.flood(size, func(n int) string { return fmt.Sprint("-", n%20) })
			r.awaitExpiry()
			r.awaitAllResults()
			eventually(t, "a warning", func() bool { return strings.Contains(r.logged(), requests+" is full") })
			must(t, r.stream(requests).Purge(r.ctx(), jetstream.WithPurgeSubject("scale.request.*.flood")))
			r.do(add("a", 1))
		})
	}
}

// The steps are those of docs/operations.md.
func TestRecoveryFromFullStorage(t *testing.T) {
	t.Parallel()
	for name, a := range map[string]account{"account": {limits: "max_file: 1MB"}, "server": {serverLimits: "max_file_store: 1MB"}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, a)
			r.start().stop()
			r.remake(requests, func(c *config) {
				c.MaxBytes, c.MaxMsgs, c.MaxMsgsPerSubject, c.DiscardNewPerSubject = -1, -1, -1, false
			})
			w := r.start(shortLease)
			r.do(add("a", 1))
			r.flood(3000, oneGroup)
			r.flood(0, oneGroup)
			r.expectUnready(w, "NATS has no room", "docs/operations.md")

			must(t, r.stream(requests).Purge(r.ctx(), jetstream.WithPurgeSubject("scale.request.*.flood")))
			must(t, r.stream(results).Purge(r.ctx(), jetstream.WithPurgeSubject("scale.result.*.flood.>")))
			r.do(add("a", 1))
			r.do(add("b", 1))
			r.expectNodes(2)
		})
	}
}

func TestRequestsWithoutALimitAreWarnedOf(t *testing.T) {
	r := newRig(t, account{limits: "max_file: 4MB"})
	r.start().stop()
	made := r.config(requests)
	r.edit(requests, func(c *config) {
		c.MaxBytes, c.MaxMsgs, c.MaxMsgsPerSubject, c.DiscardNewPerSubject = -1, -1, -1, false
	})
	r.start()
	if command := fmt.Sprint("nats stream edit ", requests, " --max-bytes ", made.MaxBytes); !strings.Contains(r.logged(), command) {
		t.Errorf("the log lacks %q", command)
	}
}

func TestAnAccountThatRequiresMaxBytes(t *testing.T) {
	t.Parallel()
	for _, limits := range []string{"", "max_file: 64MB", "max_file: 64MB, store_max_stream_bytes: 4MB"} {
		t.Run(limits, func(t *testing.T) {
			r := newRig(t, account{limits: "max_bytes_required: true\n" + limits})
			r.start()
			r.do(add("a", 1))
		})
	}
}
