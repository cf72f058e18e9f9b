package worker_test

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/pkg/worker"
)

func Example() {
	// This stands in for your NATS server and your senders.
	env, err := scalertest.New(scalertest.Options{Workers: -1})
	if err != nil {
		panic(err)
	}
	defer env.Close()

	conn, err := nats.Connect(env.URL, nats.MaxReconnects(-1), nats.ReconnectBufSize(-1))
	if err != nil {
		panic(err)
	}
	defer conn.Close()

	// To drive machines of your own, add a providers.Driver to Drivers and name it under provider.
	w, err := worker.New(worker.Options{
		Conn:      conn,
		ConfigDir: env.Dir,
		Config: []byte(`
accounts:
  dev: {provider: local, dir: ./nodes}
groups:
  web: {account: dev, max: 5, pollInterval: 50ms}
`),
	})
	if err != nil {
		panic(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- w.Run(ctx) }()
	if err := w.WaitReady(ctx); err != nil {
		panic(err)
	}

	result, err := env.Client.Do(ctx, "web", events.Request{Action: events.Set, Size: 2})
	if err != nil {
		panic(err)
	}
	fmt.Println(result.Outcome, "with", result.AddedCount, "new nodes")

	// Run hands the worker's groups over before it returns, so close the connection only afterwards.
	stop()
	fmt.Println("stopped:", <-stopped)
	// Output:
	// completed with 2 new nodes
	// stopped: <nil>
}
