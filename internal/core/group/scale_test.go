package group_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/group"
	"github.com/scaler/scaler/internal/core/hear"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/simulation"
)

// fullGroup is a group just under its limits: 2,700 nodes in the base, and 1,744 claims of one node each.
func fullGroup() (*books.Books, providers.Observation) {
	b := books.New("g")
	b.Seen, b.Demand.Base, b.Fleet.Epochs, b.Settings = true, 2700, []*fleet.Epoch{{Number: 1, Machine: "m"}}, new(simulation.DefaultSettings())
	b.Settings.Max = settings.MaxNodes
	var observation providers.Observation
	for i := range b.Demand.Base + settings.MaxClaims - 256 {
		seen := providers.Node{ID: fmt.Sprint("n", i), Name: fmt.Sprint("host", i), State: providers.Ready, CreatedAt: simulation.Dawn.Add(time.Duration(i))}
		holder := demand.TheBase
		if i >= b.Demand.Base {
			holder = b.Demand.Add(&demand.Claim{
				Serial: b.Answers.NextSerial(), Source: "ci", Name: fmt.Sprint("job", i-b.Demand.Base), Count: 1, Granted: 1,
				Terms: demand.Terms{ExpiresAt: simulation.Dawn.Add(time.Hour + time.Duration(i))},
			}).Holder()
		}
		b.Fleet.Give(b.Fleet.Enter(seen), holder)
		observation.Nodes = append(observation.Nodes, seen)
	}
	return b, observation
}

// BenchmarkDecideAtTheLimits times one decision on a list and 256 requests.
func BenchmarkDecideAtTheLimits(b *testing.B) {
	for _, c := range []struct {
		name    string
		later   time.Duration
		request events.Request
	}{
		{"claim", 0, events.Request{Action: events.Claim, Name: "new", Count: 1}},
		{"atomic claim", 0, events.Request{Action: events.Claim, Name: "new", Count: 1, Atomic: true}},
		{"queued claim", 0, events.Request{Action: events.Claim, Name: "new", Count: 100}},
		{"renew", 0, events.Request{Action: events.Claim, Name: "job", Count: 1}},
		{"release", 0, events.Request{Action: events.Release, Name: "job"}},
		{"remove", 0, events.Request{Action: events.Remove, Count: 1}},
		{"remove by name", 0, events.Request{Action: events.Remove, Nodes: []string{"host"}}},
		{"protect", 0, events.Request{Action: events.Protect, Nodes: []string{"host"}}},
		{"replace", 0, events.Request{Action: events.Replace}},
		{"dry run", 0, events.Request{Action: events.Claim, Name: "new", Count: 1, DryRun: true}},
		{"all claims expire", 2 * time.Hour, events.Request{Action: events.Add, Count: 1}},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				record, observation := fullGroup()
				input := group.Input{Now: simulation.Dawn.Add(c.later), Setup: books.Setup{Agreed: true, Served: true}}
				input.List = &hear.Listing{Began: group.Decide(record, input).Look.Began, Observation: observation}
				for i := range 256 {
					request := c.request
					request.ID, request.Source, request.Name = fmt.Sprint(i), "ci", fmt.Sprint(request.Name, i)
					if request.Nodes != nil {
						request.Nodes = []string{fmt.Sprint("host", i)}
					}
					envelope := events.Envelope{Key: events.NewKey("g", "ci", request.ResultID()), Group: "g", Request: request}
					input.Requests = append(input.Requests, answers.Message{Envelope: envelope, Sequence: uint64(i + 1), Stored: input.Now})
				}
				b.StartTimer()
				if consumed := group.Decide(record, input).Consumed; consumed == 0 || (consumed < 256 && !c.request.DryRun) {
					b.Fatalf("read %d requests", consumed)
				}
			}
		})
	}
}
