package client_test

import (
	"context"
	"fmt"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/scalertest"
)

func Example() {
	// A program would have a connection from nats.Connect instead.
	env, err := scalertest.New(scalertest.Options{})
	if err != nil {
		panic(err)
	}
	defer env.Close()

	scaler, err := client.New(env.Conn, client.Options{})
	if err != nil {
		panic(err)
	}
	ctx := context.Background()
	for range 2 {
		receipt, err := scaler.Publish(ctx, "demo", events.Request{ID: "job-812", Action: events.Add, Count: 2})
		if err != nil {
			panic(err)
		}
		result, err := scaler.Wait(ctx, receipt)
		if err != nil {
			panic(err)
		}
		fmt.Printf("repeat: %t, %s, target %d\n", receipt.Repeat, result.Outcome, result.TargetAfter)
	}
	// Output:
	// repeat: false, completed, target 2
	// repeat: true, completed, target 2
}
