package main

import (
	"context"
	"fmt"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/front/autoscaler"
	"github.com/scaler/scaler/pkg/events"
)

// grpcFlags set up cluster-autoscaler's externalgrpc provider.
type grpcFlags struct {
	options autoscaler.Options
}

func (f *grpcFlags) register(flags *pflag.FlagSet) {
	o := &f.options
	flags.StringVar(&o.Listen, "grpc-listen", "", "`address` of cluster-autoscaler's externalgrpc provider; loopback only without mutual TLS")
	flags.StringVar(&o.CertFile, "grpc-cert", "", "PEM `file` with that provider's certificate")
	flags.StringVar(&o.KeyFile, "grpc-key", "", "PEM `file` with that certificate's key")
	flags.StringVar(&o.ClientCAFile, "grpc-client-ca", "", "PEM `file` of the authorities that sign cluster-autoscaler's certificate")
	flags.StringVar(&o.Source, "grpc-source", autoscaler.DefaultSource, "`source` of cluster-autoscaler's requests")
	flags.StringSliceVar(&o.Groups, "grpc-groups", nil, "`patterns`, such as k8s-*, for the groups that cluster-autoscaler may scale (default: all)")
	flags.StringVar(&o.GPULabel, "grpc-gpu-label", "", "`label` that marks a node with GPUs (default: the one in the groups' templates)")
}

// start does nothing without --grpc-listen. Stop lets the calls under way finish.
func (f *grpcFlags) start(ctx context.Context, conn jsapi.Conn, ns events.Namespace, log zerolog.Logger) (stop func(), err error) {
	if f.options.Listen == "" {
		return func() {}, nil
	}
	server, err := autoscaler.Start(ctx, conn, ns, f.options, log)
	if err != nil {
		return nil, fmt.Errorf("--grpc-listen: %w", err)
	}
	log.Info().Str("address", server.Addr()).Bool("tls", f.options.CertFile != "").Msg("serving cluster-autoscaler")
	if len(f.options.Groups) == 0 {
		log.Warn().Msg("without --grpc-groups, cluster-autoscaler may resize every group, and deletes the machines that are not its cluster's Nodes; " +
			"name its groups, or give --grpc-groups '*' if all are")
	}
	return server.Stop, nil
}
