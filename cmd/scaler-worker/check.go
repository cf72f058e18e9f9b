package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/scaler/scaler/internal/runtime/kube"
	"github.com/scaler/scaler/pkg/providers"
)

func newCheckCommand(drivers []providers.Driver) *cobra.Command {
	var (
		path, kubeconfig string
		online           bool
		timeout          time.Duration
	)
	cmd := &cobra.Command{
		Use:   "check --config FILE",
		Short: "Check a configuration",
		Long: `Check lists every fault of a configuration with its line, and exits 2 if there is one.
It contacts nothing, unless --online has it list each group at its provider, check its spec
and fallbacks there, and try the Kubernetes cluster if a group uses one. That changes nothing.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if timeout <= 0 {
				return usage(errors.New("--online-timeout must be positive"))
			}
			file, err := readConfig(path, drivers)
			if err != nil {
				return usage(err)
			}
			for _, warning := range file.Warnings {
				fmt.Fprintln(cmd.ErrOrStderr(), file.describe(warning, "warning"))
			}
			groups := len(file.MachineGroups())
			parts := count(len(file.Accounts), "account") + ", " + count(groups, "group")
			if pools := len(file.Groups) - groups; pools > 0 {
				parts += ", " + count(pools, "pool")
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s is valid: %s\n", path, parts)
			if !online {
				return nil
			}
			cluster := kube.New(kubeconfig)
			defer cluster.Close()
			return usage(checkOnline(cmd.Context(), file.Config, cluster, timeout, cmd.OutOrStdout()))
		},
	}
	registerConfigFlag(cmd, &path, "YAML `file` to check")
	cobra.CheckErr(cmd.MarkFlagRequired("config"))
	registerKubeconfigFlag(cmd, &kubeconfig)
	cmd.Flags().BoolVar(&online, "online", false, "also list each group, and check its specs, at its provider")
	cmd.Flags().DurationVar(&timeout, "online-timeout", 30*time.Second, "how long one group's list, or the check of one spec, may take")
	return cmd
}
