package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/scaler/scaler/internal/front/cli"
)

// Long enough for a JetStream cluster to elect a leader.
const defaultNATSTimeout = 10 * time.Second

const (
	actionCommands  = "actions"
	sendCommands    = "sending"
	readCommands    = "reading"
	connectCommands = "connecting"
)

// globalFlags are those that every subcommand takes.
type globalFlags struct {
	nats    cli.NATSFlags
	timeout time.Duration
	json    bool
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:     "scaler-publisher",
		Short:   "Send scale requests and see what became of them",
		Version: cli.Version(),
		Long: `Send scale requests and see what became of them.

A request takes effect once for each group, source and id, so sending an id again is always safe.

Exit codes:
  0  stored; with --wait, completed
  1  the request failed
  2  wrong usage or input
  3  NATS or the streams are unreachable, or the wait ran out: send again with the same id
  4  the id belongs to a request with other content`,
		Example: `  scaler-publisher set demo 3 --wait
  scaler-publisher claim ci job-812 1 --ttl 2h --source web
  scaler-publisher status demo`,
	}
	global := &globalFlags{timeout: defaultNATSTimeout}
	flags := root.PersistentFlags()
	global.nats.Register(flags)
	flags.Var((*positiveDuration)(&global.timeout), "nats-timeout", "how long to keep trying when NATS does not answer")
	flags.BoolVar(&global.json, "json", false, "print only JSON on standard output")

	root.AddGroup(
		&cobra.Group{ID: actionCommands, Title: "Actions:"},
		&cobra.Group{ID: sendCommands, Title: "Other ways to send:"},
		&cobra.Group{ID: readCommands, Title: "Reading:"},
		&cobra.Group{ID: connectCommands, Title: "Connectors:"},
	)
	for _, action := range actions() {
		root.AddCommand(newActionCommand(global, action))
	}
	root.AddCommand(newSendCommand(global), newRetryCommand(global), newServeCommand(global), newBootstrapCommand(global),
		newStatusCommand(global), newResultCommand(global), newWatchCommand(global), newFailedCommand(global),
		newResultsCommand(global), newHistoryCommand(global), newUsageCommand(global))
	root.AddCommand(newCheckCommand(global), newCloudInitCommand(), newSlurmCommand(global))
	return root
}
