package scalertest_test

import (
	"context"
	"fmt"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/scalertest"
)

// In a test, use scalertest.Start(t, options), which needs no error check and no Close.
func Example() {
	env, err := scalertest.New(scalertest.Options{Workers: 2})
	if err != nil {
		panic(err)
	}
	defer env.Close()

	// The second send is a repeat: it shares the first one's result and adds nothing.
	for range 2 {
		result, err := env.Client.Do(context.Background(), "demo", events.Request{ID: "job-812", Action: events.Add, Count: 2})
		if err != nil {
			panic(err)
		}
		fmt.Println(result.Outcome, "from", result.TargetBefore, "to", result.TargetAfter)
	}
	// Output:
	// completed from 0 to 2
	// completed from 0 to 2
}
