package autoscaler

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/secured/securednats"
)

func TestMutualTLS(t *testing.T) {
	t.Parallel()
	ours, other := securednats.NewAuthority(t), securednats.NewAuthority(t)
	pair, clientCA := ours.Issue(t, "gateway"), ours.File
	trusted, err := os.ReadFile(ours.File)
	must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(trusted)
	server := serve(t, scalertest.Start(t, scalertest.Options{}), Options{CertFile: pair.Cert, KeyFile: pair.Key, ClientCAFile: clientCA})

	signedBy := func(authority *securednats.Authority) credentials.TransportCredentials {
		files := authority.Issue(t, "cluster-autoscaler")
		certificate, err := tls.LoadX509KeyPair(files.Cert, files.Key)
		must(t, err)
		return credentials.NewTLS(&tls.Config{RootCAs: roots, Certificates: []tls.Certificate{certificate}})
	}
	refresh := func(login credentials.TransportCredentials) error {
		_, err := dial(t, server, login).Refresh(t.Context(), empty)
		return err
	}
	must(t, refresh(signedBy(ours)))
	expectCode(t, refresh(signedBy(other)), codes.Unavailable)
	expectCode(t, refresh(credentials.NewTLS(&tls.Config{RootCAs: roots})), codes.Unavailable)
	expectCode(t, refresh(insecure.NewCredentials()), codes.Unavailable)

	must(t, os.Rename(other.File, clientCA))
	must(t, refresh(signedBy(other)))
	expectCode(t, refresh(signedBy(ours)), codes.Unavailable)
}

func TestBadOptionsAreRefusedBeforeListening(t *testing.T) {
	t.Parallel()
	const loopback = "127.0.0.1:0"
	authority := securednats.NewAuthority(t)
	pair := authority.Issue(t, "gateway")
	huge := filepath.Join(t.TempDir(), "huge.pem")
	must(t, os.WriteFile(huge, make([]byte, 1<<20+1), 0o600))
	for want, options := range map[string]Options{
		"needs mutual TLS":                         {Listen: ":0"},
		"missing port":                             {Listen: "9090"},
		"go together":                              {Listen: loopback, CertFile: pair.Cert, KeyFile: pair.Key},
		"no PEM certificate":                       {Listen: loopback, CertFile: pair.Cert, KeyFile: pair.Key, ClientCAFile: pair.Key},
		"--grpc-key":                               {Listen: loopback, CertFile: pair.Cert, KeyFile: pair.Cert, ClientCAFile: authority.File},
		"--grpc-key: " + huge + " is larger":       {Listen: loopback, CertFile: pair.Cert, KeyFile: huge, ClientCAFile: authority.File},
		"--grpc-client-ca: " + huge + " is larger": {Listen: loopback, CertFile: pair.Cert, KeyFile: pair.Key, ClientCAFile: huge},
		"no pattern":                               {Listen: loopback, Groups: []string{"k8s-["}},
		"source":                                   {Listen: loopback, Source: strings.Repeat("x", events.MaxNameBytes+1)},
	} {
		server, err := Start(t.Context(), jsapi.Conn{Conn: &nats.Conn{}}, events.DefaultNamespace, options, zerolog.Nop())
		if err == nil {
			server.Stop()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
