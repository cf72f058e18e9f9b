package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/scaler/scaler/internal/front/cli"
	"github.com/scaler/scaler/internal/front/connector/slurm"
	"github.com/scaler/scaler/pkg/client"
)

// slurmCall is a subcommand of slurm. Names is empty unless it takes a hostlist.
type slurmCall func(cluster *slurm.Cluster, ctx context.Context, names []string) error

func newSlurmCommand(global *globalFlags) *cobra.Command {
	root := &cobra.Command{
		Use:   "slurm",
		Short: "Be Slurm's power-saving programs: one claim for each cloud node",
		Long: `Be Slurm's power-saving programs: one claim for each cloud node.

Each call acts on the state that Slurm shows, so one that is late or repeated does no harm. To start a node by hand,
use: scontrol update NodeName=NAME State=POWER_UP`,
		Example: `  scaler-publisher slurm check --config /etc/slurm/scaler/slurm.yaml
  scaler-publisher slurm resume 'c[1-4],gpu1' --config /etc/slurm/scaler/slurm.yaml`,
		GroupID: connectCommands,
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return exitf(exitUsage, "give one of resume, suspend, fail, sync and check")
		},
	}
	config := "/etc/slurm/scaler/slurm.yaml"
	root.PersistentFlags().Var((*nonEmpty)(&config), "config", "the `file` of settings")
	add := func(use, short string, hostlists int, call slurmCall) {
		var logFlags cli.LogFlags
		cmd := &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(hostlists), RunE: func(cmd *cobra.Command, args []string) error {
			return global.runSlurm(cmd, config, logFlags, args, call)
		}}
		logFlags.Register(cmd)
		root.AddCommand(cmd)
	}
	add("resume HOSTLIST", "Claim a machine for each node, and give Slurm its address", 1, (*slurm.Cluster).Resume)
	add("suspend HOSTLIST", "Give back the machines of nodes that are powered down", 1, (*slurm.Cluster).Suspend)
	add("fail HOSTLIST", "Give back the machines of nodes that did not start in time, and return their names to service", 1, (*slurm.Cluster).Suspend)
	add("sync", "Make up for lost calls; run it from cron", 0, func(cluster *slurm.Cluster, ctx context.Context, _ []string) error {
		return cluster.Sync(ctx)
	})
	add("check", "Name wrong settings, unmapped cloud nodes and unknown groups", 0, func(cluster *slurm.Cluster, ctx context.Context, _ []string) error {
		if err := cluster.Check(ctx); err != nil {
			return cli.ExitError{Code: exitUsage, Err: err}
		}
		if global.json {
			return nil
		}
		_, err := fmt.Fprintln(root.OutOrStdout(), config, "agrees with Slurm and with scaler")
		return err
	})
	return root
}

func (g *globalFlags) runSlurm(cmd *cobra.Command, config string, logFlags cli.LogFlags, args []string, call slurmCall) (err error) {
	settings, err := slurm.Load(config)
	if err != nil {
		return cli.ExitError{Code: exitUsage, Err: err}
	}
	out := cmd.ErrOrStderr()
	// Only check refuses a log that cannot be written: that must cost no job and no machine.
	var logErr error
	if settings.Log != "" {
		var file *os.File
		if file, logErr = os.OpenFile(settings.Log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o640); logErr == nil {
			defer file.Close()
			out = file
		} else if cmd.Name() == "check" {
			return exitf(exitUsage, "%s: log: %w", config, logErr)
		}
	}
	log, err := logFlags.Logger(out)
	if err != nil {
		return cli.ExitError{Code: exitUsage, Err: err}
	}
	log = log.With().Str("call", cmd.Name()).Int("pid", os.Getpid()).Logger()
	if logErr != nil {
		log.Warn().Err(logErr).Msg("cannot write the log")
	} else if settings.Log != "" {
		// Slurm discards what a program prints.
		defer func() {
			if err != nil {
				log.Error().Err(err).Msg("failed")
			}
		}()
	}

	var names []string
	if len(args) > 0 {
		names, err = slurm.Expand(args[0])
	}
	err = errors.Join(err, setNATSFlags(cmd, settings))
	login, loginErr := g.nats.Options()
	if err = errors.Join(err, loginErr); err != nil {
		return cli.ExitError{Code: exitUsage, Err: err}
	}
	// This connection need not be up, so that resume can fail its nodes while NATS is away.
	conn, err := cli.Connect("scaler-slurm", cmp.Or(g.nats.URL, cli.DefaultURL), login, log)
	if err != nil {
		return cli.ExitError{Code: exitUnknown, Err: err}
	}
	defer conn.Close()
	scaler, err := client.New(conn, client.Options{Namespace: g.nats.Namespace, Domain: g.nats.Domain, Roam: true})
	if err != nil {
		return cli.ExitError{Code: exitUsage, Err: err}
	}
	err = call(&slurm.Cluster{Settings: settings, Scaler: scaler, Patience: g.timeout, Log: log}, cmd.Context(), names)
	switch _, coded := errors.AsType[cli.ExitError](err); {
	case coded:
		return err
	case errors.Is(err, slurm.ErrFailed):
		return cli.ExitError{Code: exitFailed, Err: err}
	}
	return exitFor(err)
}

// setNATSFlags lets the file outrank flags and variables, so that a call by hand does what one by Slurm does.
func setNATSFlags(cmd *cobra.Command, settings *slurm.Settings) error {
	nats := settings.NATS
	var faults []error
	for flag, value := range map[string]string{
		"namespace": settings.Namespace, "nats-url": nats.URL, "nats-creds": nats.Creds, "nats-nkey": nats.NKey,
		"nats-token": nats.Token, "nats-user": nats.User, "nats-password": nats.Password, "nats-ca": nats.CA,
		"nats-cert": nats.Cert, "nats-key": nats.Key, "nats-tls-first": strconv.FormatBool(nats.TLSFirst),
		"nats-domain": nats.Domain, "nats-inbox-prefix": nats.InboxPrefix, "nats-timeout": nats.Timeout,
	} {
		if value != "" {
			faults = append(faults, cmd.Flags().Set(flag, value))
		}
	}
	return errors.Join(faults...)
}
