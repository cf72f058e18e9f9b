// Package autoscaler serves cluster-autoscaler's externalgrpc cloud provider.
//
// Each of the autoscaler's decisions becomes requests in the stream, and each answer is worked out from what NATS
// has stored, never from what a call returned. So any number of gateways agree, and a call whose outcome was lost
// leaves nothing to repair.
package autoscaler

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/rs/zerolog"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/scaler/scaler/internal/base/userfile"
	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/front/autoscaler/pb"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
)

// DefaultSource is the source of the autoscaler's requests.
const DefaultSource = "cluster-autoscaler"

const (
	// longestCall bounds a call whose client set no deadline.
	longestCall = 30 * time.Second
	// stopGrace is the autoscaler's own default timeout.
	stopGrace = 5 * time.Second
)

// Options configure a [Server].
type Options struct {
	Listen string
	// The three files turn mutual TLS on. They are read at each handshake, so they can be renewed in place.
	CertFile, KeyFile, ClientCAFile string
	Source                          string
	// Groups holds patterns for [path.Match]. None means every group.
	Groups []string
	// GPULabel overrides the label found in the groups' templates.
	GPULabel string
}

// Server is a running provider.
type Server struct {
	grpc     *grpc.Server
	listener net.Listener
	cancel   context.CancelFunc
	tasks    sync.WaitGroup
}

// Start listens and returns at once, whether or not NATS is there.
func Start(ctx context.Context, conn jsapi.Conn, namespace events.Namespace, options Options, log zerolog.Logger) (*Server, error) {
	source := cmp.Or(options.Source, DefaultSource)
	if err := (events.Request{Action: events.Resume, Source: source}).Validate(); err != nil {
		return nil, err
	}
	chosen, err := matcher(options.Groups)
	if err != nil {
		return nil, err
	}
	publisher, err := client.New(conn.Conn, client.Options{Namespace: string(namespace), Domain: conn.Domain})
	if err != nil {
		return nil, err
	}
	listener, serverOptions, err := options.listen()
	if err != nil {
		return nil, err
	}

	state := newMirror(store.New(conn, namespace), source, chosen, log)
	s := &Server{grpc: grpc.NewServer(serverOptions...), listener: listener}
	pb.RegisterCloudProviderServer(s.grpc, &provider{mirror: state, client: publisher, gpuLabel: options.GPULabel, log: log})
	ctx, s.cancel = context.WithCancel(ctx)
	s.tasks.Go(func() {
		if err := s.grpc.Serve(listener); err != nil && !errors.Is(err, grpc.ErrServerStopped) {
			log.Error().Err(err).Msg("stopped serving cluster-autoscaler")
		}
	})
	// The first read of many groups may take longer than the autoscaler waits for a call.
	s.tasks.Go(func() {
		_ = backoff.Retry(func() error {
			return state.with(ctx, exact, func(context.Context) error { return nil })
		}, backoff.WithContext(jsapi.Backoff(), ctx))
	})
	return s, nil
}

// Addr is where the server listens.
func (s *Server) Addr() string { return s.listener.Addr().String() }

// Stop lets the calls under way finish, for a few seconds at most.
func (s *Server) Stop() {
	s.cancel()
	defer time.AfterFunc(stopGrace, s.grpc.Stop).Stop()
	s.grpc.GracefulStop()
	s.tasks.Wait()
}

func matcher(given []string) (func(group string) bool, error) {
	patterns := make([]string, len(given))
	for i, pattern := range given {
		patterns[i] = strings.TrimSpace(pattern)
		if _, err := path.Match(patterns[i], ""); err != nil || patterns[i] == "" {
			return nil, fmt.Errorf("%q is no pattern for groups, such as k8s-*", pattern)
		}
	}
	return func(group string) bool {
		return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool {
			matched, _ := path.Match(pattern, group)
			return matched
		})
	}, nil
}

func (o Options) listen() (net.Listener, []grpc.ServerOption, error) {
	address, err := net.ResolveTCPAddr("tcp", o.Listen)
	if err != nil {
		return nil, nil, err
	}
	var serverOptions []grpc.ServerOption
	files := []string{o.CertFile, o.KeyFile, o.ClientCAFile}
	switch {
	case !slices.Contains(files, ""):
		if _, err := o.readTLS(nil); err != nil {
			return nil, nil, err
		}
		serverOptions = append(serverOptions, grpc.Creds(credentials.NewTLS(&tls.Config{GetConfigForClient: o.readTLS})))
	case cmp.Or(files...) != "":
		return nil, nil, errors.New("--grpc-cert, --grpc-key and --grpc-client-ca go together")
	case !address.IP.IsLoopback():
		return nil, nil, fmt.Errorf("%s is not a loopback address, so it needs mutual TLS: give --grpc-cert, --grpc-key and --grpc-client-ca", o.Listen)
	}
	listener, err := net.ListenTCP("tcp", address)
	return listener, serverOptions, err
}

func (o Options) readTLS(*tls.ClientHelloInfo) (*tls.Config, error) {
	certPEM, certErr := userfile.Read(o.CertFile, userfile.MaxCredentialMiB)
	keyPEM, keyErr := userfile.Read(o.KeyFile, userfile.MaxCredentialMiB)
	certificate, err := tls.X509KeyPair(certPEM, keyPEM)
	if err := cmp.Or(certErr, keyErr, err); err != nil {
		return nil, fmt.Errorf("--grpc-cert and --grpc-key: %w", err)
	}
	text, err := userfile.Read(o.ClientCAFile, userfile.MaxCredentialMiB)
	if err != nil {
		return nil, fmt.Errorf("--grpc-client-ca: %w", err)
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("--grpc-client-ca: %s holds no PEM certificate", o.ClientCAFile)
	}
	return &tls.Config{
		Certificates: []tls.Certificate{certificate}, ClientCAs: authorities, ClientAuth: tls.RequireAndVerifyClientCert,
		MinVersion: tls.VersionTLS12,
	}, nil
}
