package main

import (
	"context"
	"fmt"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/scaler/scaler/internal/front/cli"
	"github.com/scaler/scaler/internal/front/connector/kinds"
	"github.com/scaler/scaler/pkg/events"
)

const checkTimeout = 30 * time.Second

func newCheckCommand(global *globalFlags) *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "check --connectors FILE",
		Short: "Try each connector's URL, scope, token and group, and change nothing",
		Long: `Try each connector's URL, scope, token and group, and change nothing.

It exits with 2 if the file is wrong, and with 1 if a CI system or a group is not as a connector needs it.`,
		Example: `  scaler-publisher check --connectors connectors.yaml`,
		GroupID: connectCommands,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if path == "" {
				return exitf(exitUsage, "give the file to check, as --connectors FILE")
			}
			connectors, err := kinds.Load(path, events.Namespace(global.nats.Namespace), zerolog.Nop())
			if err != nil {
				return cli.ExitError{Code: exitUsage, Err: err}
			}
			return global.connected(cmd, func(ctx context.Context, s *session) error {
				ctx, cancel := context.WithTimeout(ctx, checkTimeout)
				defer cancel()
				connectors.Attach(s.client)
				well, err := connectors.Check(ctx)
				for _, name := range well {
					_, _ = fmt.Fprintf(cmd.ErrOrStderr(), "%s: ok\n", name)
				}
				if err != nil {
					return cli.ExitError{Code: exitFailed, Err: err}
				}
				return nil
			})
		},
	}
	cmd.Flags().StringVar(&path, "connectors", "", "YAML `file` of connectors, as serve takes it")
	return cmd
}
