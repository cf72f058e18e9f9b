package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/front/cli"
	"github.com/scaler/scaler/internal/front/connector/kinds"
	"github.com/scaler/scaler/internal/front/gateway"
	"github.com/scaler/scaler/internal/front/statuspage"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
)

// noListener is the value of --node-listen for a gateway that nodes cannot reach, and that must not vouch for their calls.
const noListener = "none"

type serveFlags struct {
	*globalFlags
	listen, tokens, cert, key string
	nodeListen, connectors    string
	privateClaims             bool
	log                       cli.LogFlags
	grpc                      grpcFlags
}

func newServeCommand(global *globalFlags) *cobra.Command {
	f := &serveFlags{globalFlags: global}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Take requests and alerts over HTTP, and show the status page",
		Long: `Take requests and alerts over HTTP, and show the status page.

The gateway keeps no state, so any number can run. While NATS is away it stays up and answers 503.`,
		Example: `  scaler-publisher serve
  curl -d '{"action":"set","size":3}' 'http://127.0.0.1:8081/v1/groups/demo/requests?wait=60s'
  scaler-publisher serve --connectors connectors.yaml
  scaler-publisher serve --listen :8081 --tokens tokens.yaml --tls-cert tls.crt --tls-key tls.key`,
		GroupID: sendCommands,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.serve(cmd.Context(), cmd.ErrOrStderr()) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.listen, "listen", "127.0.0.1:8081", "`address` to serve HTTP on; loopback only without --tokens")
	flags.StringVar(&f.nodeListen, "node-listen", "", "`address` for the /v1/node/ routes alone, which may be public, or \"none\"; by default they are on --listen")
	flags.StringVar(&f.tokens, "tokens", "", "YAML `file` of \"source: token\" lines; turns on bearer authentication")
	flags.StringVar(&f.connectors, "connectors", "", "YAML `file` of connectors to run, for Gitea, GitHub and Slurm")
	flags.BoolVar(&f.privateClaims, "private-claims", false, "show a token other sources' claims and open requests only as totals")
	flags.StringVar(&f.cert, "tls-cert", "", "PEM `file` with the certificate to serve HTTPS with")
	flags.StringVar(&f.key, "tls-key", "", "PEM `file` with that certificate's key")
	f.log.Register(cmd)
	f.grpc.register(flags)
	return cmd
}

func (f *serveFlags) serve(ctx context.Context, stderr io.Writer) error {
	log, logErr := f.log.Logger(stderr)
	namespace := events.Namespace(f.nats.Namespace)
	login, loginErr := f.nats.Options()
	tokens, tokensErr := f.loadTokens(log)
	secure, tlsErr := f.loadTLS(log)
	connectors, connectorsErr := new(kinds.Set), error(nil)
	if f.connectors != "" {
		connectors, connectorsErr = kinds.Load(f.connectors, namespace, log)
	}
	if err := errors.Join(logErr, loginErr, namespace.Validate(), tokensErr, tlsErr, connectorsErr); err != nil {
		return cli.ExitError{Code: exitUsage, Err: err}
	}

	dialled, err := cli.Connect("scaler-gateway", cmp.Or(f.nats.URL, cli.DefaultURL), login, log)
	if err != nil {
		return cli.ExitError{Code: exitUnknown, Err: err}
	}
	conn := jsapi.Conn{Conn: dialled, Domain: f.nats.Domain}
	defer conn.Close()
	store.New(conn, namespace).Roam(ctx, log)
	scaler, err := client.New(dialled, client.Options{Namespace: f.nats.Namespace, Domain: f.nats.Domain})
	if err != nil {
		return err
	}
	connectors.Attach(scaler)
	page := statuspage.New(conn, namespace)
	defer page.Close()
	server, err := gateway.New(gateway.Options{
		Conn: conn, Namespace: namespace, Tokens: tokens, PrivateClaims: f.privateClaims, Page: page, Timeout: f.timeout, Log: log,
		NodesApart: f.nodeListen != "", Webhook: connectors.Webhook,
	})
	if err != nil {
		return err
	}
	listener, err := server.Listen(f.listen)
	if err != nil {
		return exitf(exitUsage, "--listen: %w", err)
	}
	defer func() { _ = listener.Close() }()
	var nodeListener net.Listener
	if f.nodeListen != "" && f.nodeListen != noListener {
		if nodeListener, err = net.Listen("tcp", f.nodeListen); err != nil {
			return exitf(exitUsage, "--node-listen: %w", err)
		}
		defer func() { _ = nodeListener.Close() }()
	}
	stopGRPC, err := f.grpc.start(ctx, conn, namespace, log)
	if err != nil {
		return cli.ExitError{Code: exitUsage, Err: err}
	}
	defer stopGRPC()

	scheme := "http"
	if secure != nil {
		scheme = "https"
	}
	log.Info().Stringer("address", listener.Addr()).Bool("tokens", tokens != nil).Msgf("serving %s://%s", scheme, listener.Addr())
	servers, ctx := errgroup.WithContext(ctx)
	servers.Go(func() error { return server.Serve(ctx, listener, secure) })
	servers.Go(func() error { connectors.Run(ctx); return nil })
	if nodeListener != nil {
		log.Info().Msgf("serving nodes at %s://%s", scheme, nodeListener.Addr())
		servers.Go(func() error { return server.ServeNodes(ctx, nodeListener, secure) })
	}
	return servers.Wait()
}

func (f *serveFlags) loadTokens(log zerolog.Logger) (*gateway.Tokens, error) {
	switch {
	case f.tokens == "" && f.privateClaims:
		return nil, errors.New("--private-claims needs --tokens, which tell one source from another")
	case f.tokens == "":
		return nil, nil
	}
	tokens, err := gateway.LoadTokens(f.tokens, log)
	if err != nil {
		return nil, fmt.Errorf("--tokens: %w", err)
	}
	return tokens, nil
}

func (f *serveFlags) loadTLS(log zerolog.Logger) (*tls.Config, error) {
	switch {
	case f.cert == "" && f.key == "":
		return nil, nil
	case f.cert == "" || f.key == "":
		return nil, errors.New("--tls-cert and --tls-key go together")
	}
	secure, err := gateway.LoadTLS(f.cert, f.key, log)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	return secure, nil
}
