// Command scaler-worker turns scale requests on NATS JetStream into provider calls, and publishes one result for each.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	_ "time/tzdata" // Schedules name time zones, and a container may have no database of them.

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/scaler/scaler/internal/config/drivers"
	"github.com/scaler/scaler/internal/front/cli"
	"github.com/scaler/scaler/pkg/providers"
)

func main() {
	// client-go would write lines of its own format into the log. What matters of them comes back as errors.
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	// A second signal gets its default effect, and ends a handover that takes too long.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Execute(ctx, newCommand(drivers.All()), os.Args[1:]))
}

func newCommand(drivers []providers.Driver) *cobra.Command {
	var flags runFlags
	root := &cobra.Command{
		Use:   "scaler-worker",
		Short: "Turn scale requests on NATS into nodes",
		Long: `scaler-worker reads scale requests from NATS JetStream, makes the provider calls
that they need and publishes one result for each. Run as many as you like on one NATS.

With no flags it starts its own NATS on 127.0.0.1:4222 and serves one group, demo,
whose nodes are files in the data directory.`,
		Example: `  scaler-worker
  scaler-worker --config scaler.yaml --nats-url nats://nats:4222 --listen 127.0.0.1:8080
  scaler-worker check --config scaler.yaml`,
		Version: cli.Version(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return run(cmd.Context(), &flags, drivers, cmd.ErrOrStderr())
		},
	}
	flags.register(root)
	root.AddCommand(newCheckCommand(drivers))
	root.AddCommand(newImportCommand(drivers))
	return root
}

// usage marks an error as one that the command line or the configuration caused.
func usage(err error) error {
	if err == nil {
		return nil
	}
	return cli.ExitError{Code: cli.ExitUsage, Err: err}
}
