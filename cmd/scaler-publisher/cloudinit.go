package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/scaler/scaler/deploy/agent"
	"github.com/scaler/scaler/internal/front/cli"
)

func newCloudInitCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cloud-init [KIND...]",
		Short: "Print user data that takes a stock Debian or Ubuntu image to a running job",
		Long: `Print user data that takes a stock Debian or Ubuntu image to a running job.

Name the kind of each connector that uses the group: gitea, github or slurm. A machine installs all their runners as it
boots, and runs that of the connector which claims it. With no kind, it only runs scaler's agent.`,
		Example:   `  scaler-publisher cloud-init gitea slurm > cloud-init.yaml`,
		GroupID:   connectCommands,
		ValidArgs: agent.Kinds(),
		RunE: func(cmd *cobra.Command, kinds []string) error {
			text, err := agent.CloudInit(kinds)
			if err != nil {
				return cli.ExitError{Code: exitUsage, Err: err}
			}
			_, err = io.WriteString(cmd.OutOrStdout(), text)
			return exitFor(err)
		},
	}
}
