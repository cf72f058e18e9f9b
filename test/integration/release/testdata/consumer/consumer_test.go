package consumer

import (
	"testing"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/scalertest"
)

func TestClaim(t *testing.T) {
	env := scalertest.Start(t, scalertest.Options{Workers: 2})
	scaler, err := client.New(env.Conn, client.Options{})
	if err != nil {
		t.Fatal(err)
	}
	result, err := scaler.Do(t.Context(), "demo", events.Request{ID: "job-1", Action: events.Claim, Name: "build", Count: 2})
	if err != nil || result.Outcome != events.Completed || len(result.Nodes) != 2 {
		t.Fatalf("the claim ended as %+v: %v", result, err)
	}
}
