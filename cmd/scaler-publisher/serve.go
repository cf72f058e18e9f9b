package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/scaler/scaler/internal/cli"
	"github.com/scaler/scaler/internal/gateway"
	"github.com/scaler/scaler/internal/statuspage"
	"github.com/scaler/scaler/pkg/events"
)

// pingInterval is short because the default takes minutes to notice a server that vanished without a word.
const pingInterval = 5 * time.Second

type serveFlags struct {
	*globalFlags
	listen, tokens, cert, key, logLevel string
	grpc                                grpcFlags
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
  scaler-publisher serve --listen :8081 --tokens tokens.yaml --tls-cert tls.crt --tls-key tls.key`,
		GroupID: sendCommands,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.serve(cmd.Context(), cmd.ErrOrStderr()) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.listen, "listen", "127.0.0.1:8081", "`address` to serve HTTP on; loopback only without --tokens")
	flags.StringVar(&f.tokens, "tokens", "", "YAML `file` of \"source: token\" lines; turns on bearer authentication")
	flags.StringVar(&f.cert, "tls-cert", "", "PEM `file` with the certificate to serve HTTPS with")
	flags.StringVar(&f.key, "tls-key", "", "PEM `file` with that certificate's key")
	flags.StringVar(&f.logLevel, "log-level", "info", "least `level` to log: debug, info, warn, error")
	f.grpc.register(flags)
	return cmd
}

func (f *serveFlags) serve(ctx context.Context, stderr io.Writer) error {
	level, err := zerolog.ParseLevel(strings.ToLower(f.logLevel))
	if err != nil {
		return exitf(exitUsage, "--log-level: %q is not one of debug, info, warn, error", f.logLevel)
	}
	log := zerolog.New(zerolog.SyncWriter(stderr)).Level(level).With().Timestamp().Logger()
	namespace := events.Namespace(f.nats.Namespace)
	login, loginErr := f.nats.Options()
	tokens, tokensErr := f.loadTokens(log)
	secure, tlsErr := f.loadTLS(log)
	if err := errors.Join(loginErr, namespace.Validate(), tokensErr, tlsErr); err != nil {
		return cli.ExitError{Code: exitUsage, Err: err}
	}

	conn, err := connectLastingly(cmp.Or(f.nats.URL, cli.DefaultURL), login, log)
	if err != nil {
		return err
	}
	defer conn.Close()
	page := statuspage.New(conn, namespace)
	defer page.Close()
	server, err := gateway.New(gateway.Options{Conn: conn, Namespace: namespace, Tokens: tokens, Page: page, Timeout: f.timeout, Log: log})
	if err != nil {
		return err
	}
	listener, err := server.Listen(f.listen)
	if err != nil {
		return exitf(exitUsage, "--listen: %w", err)
	}
	defer func() { _ = listener.Close() }()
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
	return server.Serve(ctx, listener, secure)
}

func (f *serveFlags) loadTokens(log zerolog.Logger) (*gateway.Tokens, error) {
	if f.tokens == "" {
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

// connectLastingly returns a connection that may not be up yet, never gives up, and holds nothing back for later.
func connectLastingly(url string, login []nats.Option, log zerolog.Logger) (*nats.Conn, error) {
	log = log.With().Str("url", cli.Redact(url)).Logger()
	// An outage is logged when it begins, and then now and again.
	var reported atomic.Pointer[time.Time]
	away := func(_ *nats.Conn, err error) {
		if last := reported.Load(); err != nil && (last == nil || time.Since(*last) > time.Minute) {
			reported.Store(new(time.Now()))
			log.Warn().Err(err).Msg("waiting for NATS")
		}
	}
	back := func(*nats.Conn) {
		reported.Store(nil)
		log.Info().Msg("connected to NATS")
	}
	conn, err := nats.Connect(url, append(login,
		nats.Name("scaler-gateway"), nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(reconnectWait), nats.ReconnectBufSize(-1), nats.PingInterval(pingInterval), nats.NoCallbacksAfterClientClose(),
		nats.ConnectHandler(back), nats.ReconnectHandler(back), nats.DisconnectErrHandler(away), nats.ReconnectErrHandler(away),
		nats.ErrorHandler(func(conn *nats.Conn, _ *nats.Subscription, err error) {
			if conn.IsConnected() {
				log.Warn().Err(err).Msg("NATS reported an error")
			} else {
				away(conn, err)
			}
		}),
	)...)
	if err != nil {
		return nil, exitf(exitUnknown, "cannot connect to %s: %w", cli.Redact(url), err)
	}
	return conn, nil
}
