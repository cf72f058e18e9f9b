package gateway

import (
	"context"
	"crypto/tls"
	"fmt"
	stdlog "log"
	"net"
	"net/http"
	"time"

	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/base/userfile"
)

const (
	headerTimeout  = 10 * time.Second
	readTimeout    = 30 * time.Second
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10
	// A node's call is a few hundred bytes.
	nodeReadTimeout    = 10 * time.Second
	maxNodeHeaderBytes = 8 << 10
	// shutdownMargin is what a call has for its answer once NATS has had its time.
	shutdownMargin = 2 * time.Second
)

// LoadTLS returns a configuration that serves whichever certificate the files hold at each handshake.
func LoadTLS(certFile, keyFile string, log zerolog.Logger) (*tls.Config, error) {
	files, err := newRotating(log, func(contents [][]byte) (*tls.Certificate, error) {
		certificate, err := tls.X509KeyPair(contents[0], contents[1])
		return &certificate, err
	}, userfile.MaxCredentialMiB, certFile, keyFile)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return files.current(), nil },
	}, nil
}

// Listen opens an address, which without tokens must be on loopback.
func (g *Gateway) Listen(address string) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	if g.Tokens == nil && !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("%q is not a loopback address, and anyone who can reach it could scale your groups; give --tokens", address)
	}
	return net.Listen("tcp", resolved.String())
}

// Serve answers until ctx ends, in plain HTTP if secure is nil. Calls under way are then finished, and those that
// wait for a result are told where to find it.
func (g *Gateway) Serve(ctx context.Context, listener net.Listener, secure *tls.Config) error {
	return g.serve(ctx, listener, !g.NodesApart, &http.Server{
		Handler: g, TLSConfig: secure.Clone(), MaxHeaderBytes: maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: readTimeout, IdleTimeout: idleTimeout,
		ErrorLog: stdlog.New(g.Log.With().Str(zerolog.LevelFieldName, zerolog.LevelWarnValue).Logger(), "", 0),
	})
}

// ServeNodes is Serve for the node routes alone, on a listener that anybody may reach.
func (g *Gateway) ServeNodes(ctx context.Context, listener net.Listener, secure *tls.Config) error {
	// Every scanner on the internet fails a handshake.
	sparing := g.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute})
	return g.serve(ctx, listener, true, &http.Server{
		Handler: g.newMux(g.nodeRoutes(), true), TLSConfig: secure.Clone(), MaxHeaderBytes: maxNodeHeaderBytes,
		ReadTimeout: nodeReadTimeout, IdleTimeout: idleTimeout,
		ErrorLog: stdlog.New(sparing.With().Str(zerolog.LevelFieldName, zerolog.LevelWarnValue).Logger(), "", 0),
	})
}

func (g *Gateway) serve(ctx context.Context, listener net.Listener, forNodes bool, server *http.Server) error {
	defer func() { _ = server.Close() }()
	if forNodes {
		serving, stop := context.WithCancel(ctx)
		defer stop()
		go g.relay.answerProbes(serving)
	}
	failed := make(chan error, 1)
	go func() {
		if server.TLSConfig != nil {
			failed <- server.ServeTLS(listener, "", "")
		} else {
			failed <- server.Serve(listener)
		}
	}()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	g.stop()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), g.Timeout+shutdownMargin)
	defer cancel()
	if err := server.Shutdown(grace); err != nil {
		g.Log.Warn().Err(err).Msg("closing connections whose calls did not finish")
	}
	return nil
}
