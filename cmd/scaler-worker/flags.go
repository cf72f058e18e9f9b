package main

import (
	"errors"
	"fmt"
	"math"
	"net"
	"time"

	"github.com/spf13/cobra"

	"github.com/scaler/scaler/internal/front/cli"
	"github.com/scaler/scaler/pkg/events"
)

const (
	minLease    = 2 * time.Second
	maxReplicas = 5 // JetStream's own limit
)

// runFlags are the flags of the worker itself.
type runFlags struct {
	nats cli.NATSFlags
	log  cli.LogFlags

	config       string
	kubeconfig   string
	embedded     bool
	embeddedPort int
	dataDir      string
	listen       string

	lease, retention, historyRetention time.Duration
	replicas, maxCalls                 int
}

func (f *runFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	registerConfigFlag(cmd, &f.config, "YAML `file` of accounts and groups (default: one local group, demo)")
	registerKubeconfigFlag(cmd, &f.kubeconfig)
	flags.StringVar(&f.listen, "listen", "", "serve /healthz, /readyz and /metrics on this `address`, such as 127.0.0.1:8080")
	flags.BoolVar(&f.embedded, "embedded", false, "use the embedded NATS even though the configuration has a cloud account")
	flags.IntVar(&f.embeddedPort, "embedded-port", 4222, "the embedded NATS's `port` on 127.0.0.1; 0 picks a free one")
	flags.StringVar(&f.dataDir, "data-dir", "scaler-data", "`directory` for the embedded NATS's data and the demo group's nodes")
	flags.DurationVar(&f.lease, "lease", 10*time.Second, "how long a silent worker keeps its groups, unless its connection has closed; at least "+minLease.String())
	flags.DurationVar(&f.retention, "retention", 0, "how long requests are kept and their ids remembered; never shortens a stream's (default: 168h)")
	flags.DurationVar(&f.historyRetention, "history-retention", 0, "how long the history of machines is kept; never shortens a stream's (default: 400d)")
	flags.IntVar(&f.replicas, "replicas", 0, "`copies` of each stream; never lowers a stream's (default: 3 on a cluster, else 1)")
	flags.IntVar(&f.maxCalls, "max-calls", 0, "most provider `calls` under way at once in this worker (default: no limit)")
	f.log.Register(cmd)
	f.nats.Register(flags)
	cobra.CheckErr(cmd.MarkFlagDirname("data-dir"))
}

func registerConfigFlag(cmd *cobra.Command, path *string, help string) {
	cmd.Flags().StringVarP(path, "config", "c", "", help)
	cobra.CheckErr(cmd.MarkFlagFilename("config", "yaml", "yml"))
}

// check returns every fault that the flags have by themselves.
func (f *runFlags) check() error {
	var faults []error
	refuse := func(wrong bool, format string, args ...any) {
		if wrong {
			faults = append(faults, fmt.Errorf(format, args...))
		}
	}
	ownNATS := f.nats.URL == ""
	refuse(f.embedded && !ownNATS, "give --nats-url or --embedded, not both")
	refuse(f.embeddedPort < 0 || f.embeddedPort > math.MaxUint16, "--embedded-port: %d is not a port", f.embeddedPort)
	refuse(f.dataDir == "", "--data-dir is empty")
	refuse(f.lease < minLease, "--lease must be at least %s, not %s", minLease, f.lease)
	refuse(f.retention < 0, "--retention must not be negative")
	refuse(f.historyRetention < 0, "--history-retention must not be negative")
	refuse(f.replicas < 0 || f.replicas > maxReplicas, "--replicas must be from 1 to %d, not %d", maxReplicas, f.replicas)
	refuse(f.replicas > 1 && ownNATS, "--replicas %d needs a cluster at --nats-url: the embedded NATS is one server", f.replicas)
	refuse(f.maxCalls < 0, "--max-calls must not be negative")
	if f.listen != "" {
		_, port, err := net.SplitHostPort(f.listen)
		if err == nil {
			_, err = net.LookupPort("tcp", port)
		}
		refuse(err != nil, "--listen: %q is not an address such as 127.0.0.1:8080 or :8080", f.listen)
	}
	err := events.Namespace(f.nats.Namespace).Validate()
	refuse(err != nil, "--namespace: %w", err)
	return errors.Join(faults...)
}
