package cli

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func execute(t *testing.T, fault error, args ...string) (code int, output string) {
	var flags NATSFlags
	root := &cobra.Command{Use: "prog", Version: Version()}
	flags.Register(root.PersistentFlags())
	sub := &cobra.Command{Use: "sub", Args: cobra.NoArgs}
	count := sub.Flags().Int("max-count", 1, "")
	sub.RunE = func(cmd *cobra.Command, _ []string) error {
		cmd.Printf("%s %d;", flags.Namespace, *count)
		return fault
	}
	root.AddCommand(sub)
	var out strings.Builder
	root.SetOut(&out)
	root.SetErr(&out)
	return Execute(t.Context(), root, args), out.String()
}

func TestExitCodes(t *testing.T) {
	boom := errors.New("boom\x1b[2J")
	for _, c := range []struct {
		fault error
		args  string
		code  int
		said  string
	}{
		{nil, "sub", 0, "scale 1;"},
		{boom, "sub", 1, `prog: boom\x1b[2J`},
		{ExitError{Code: 3, Err: boom}, "sub", 3, "boom"},
		{fmt.Errorf("while: %w", &ExitError{Code: 4, Err: boom}), "sub", 4, "while: boom"},
		{nil, "sbu", 2, "unknown command"},
		{nil, "sub extra", 2, "prog sub --help"},
		{nil, "sub --max-count many", 2, "invalid argument"},
	} {
		if code, output := execute(t, c.fault, strings.Fields(c.args)...); code != c.code || strings.Count(output, c.said) != 1 {
			t.Errorf("%s with %v: exit %d, %q", c.args, c.fault, code, output)
		}
	}
	if code, output := execute(t, ExitError{Code: 1}, "sub"); code != 1 || output != "scale 1;" {
		t.Errorf("a silent exit: %d, %q", code, output)
	}
}

func TestVariables(t *testing.T) {
	t.Setenv("SCALER_NAMESPACE", "other")
	t.Setenv("SCALER_MAX_COUNT", "7")
	t.Setenv("SCALER_NATS_TOKEN", "hunter2")
	t.Setenv("SCALER_VERSION", "1.2.3")
	if _, output := execute(t, nil, "sub"); output != "other 7;" {
		t.Errorf("from variables: %q", output)
	}
	if _, output := execute(t, nil, "sub", "--max-count", "2"); output != "other 2;" {
		t.Errorf("a flag must outrank its variable: %q", output)
	}
	_, help := execute(t, nil, "sub", "--help", "--nats-password", "hunter2")
	if strings.Count(help, "$SCALER_NATS_TOKEN") != 1 || !strings.Contains(help, "$SCALER_MAX_COUNT") || strings.Contains(help, "hunter2") {
		t.Errorf("help: %s", help)
	}
	t.Setenv("SCALER_MAX_COUNT", "many")
	if code, output := execute(t, nil, "sub"); code != 2 || !strings.Contains(output, "$SCALER_MAX_COUNT") {
		t.Errorf("a bad variable: exit %d, %q", code, output)
	}
}

func TestRedact(t *testing.T) {
	for given, want := range map[string]string{
		"nats://a:4222,nats://b":         "nats://a:4222,nats://b",
		"nats://u:p@a:4222,tls://u:p@b":  "nats://***@a:4222,tls://***@b",
		"nats://u:9password":             "nats://u:***",
		"wss://a:443/b?token=t":          "wss://a:443/b?***",
		"nats://[fe80::a]:4222,b:1":      "nats://[fe80::a]:4222,b:1",
		"nats://token@a":                 "nats://***@a",
		"u:p@a":                          "***@a",
		"nats://u:p,w/@x%@a":             "nats://***@a",
		"u:p://w@a":                      "***@a",
		"nats://u:p@a:4222, nats://b:42": "nats://***@a:4222, nats://b:42",
	} {
		if got := Redact(given); got != want {
			t.Errorf("Redact(%q) = %q, want %q", given, got, want)
		}
	}
}

func TestPrintable(t *testing.T) {
	if got, want := Printable("a\x1b[1m\r\n\u009b\u202e\xff'é\\"), `a\x1b[1m\r\n\u009b\u202e`+"\ufffd'é\\"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func options(args ...string) ([]nats.Option, error) {
	var flags NATSFlags
	set := pflag.NewFlagSet("", pflag.PanicOnError)
	flags.Register(set)
	_ = set.Parse(args)
	return flags.Options()
}

func TestWrongNATSFlagsAreNamed(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	for _, args := range [][]string{
		{"--nats-url", "nats://u:hunter2%@host"}, {"--nats-url", "nats://u:1/hunter2@host"}, {"--nats-password", "hunter2"},
		{"--nats-creds", missing}, {"--nats-nkey", missing}, {"--nats-ca", missing}, {"--nats-cert", missing},
		{"--nats-inbox-prefix", "a.*"},
		{"--nats-domain", "$JS.hub.API"},
	} {
		if _, err := options(args...); err == nil || !strings.Contains(err.Error(), args[0]) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v: %v", args, err)
		}
	}
}

func TestLoggingIn(t *testing.T) {
	write := func(data []byte) string {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	user := must(nkeys.CreateUser())
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(certPEM)
	mutual := &tls.Config{
		Certificates: []tls.Certificate{must(tls.X509KeyPair(certPEM, keyPEM))}, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert,
	}

	for _, c := range []struct {
		server *server.Options
		args   []string
	}{
		{&server.Options{Authorization: "t"}, []string{"--nats-token", "t"}},
		{&server.Options{Username: "u", Password: "p"}, []string{"--nats-user", "u", "--nats-password", "p"}},
		{&server.Options{Nkeys: []*server.NkeyUser{{Nkey: must(user.PublicKey())}}}, []string{"--nats-nkey", write(must(user.Seed()))}},
		{&server.Options{TLSConfig: mutual, TLSTimeout: 30}, []string{"--nats-ca", write(certPEM), "--nats-cert", write(certPEM), "--nats-key", write(keyPEM)}},
	} {
		t.Run(c.args[0], func(t *testing.T) {
			c.server.Host, c.server.Port, c.server.NoSigs, c.server.AuthTimeout = "127.0.0.1", server.RANDOM_PORT, true, 30
			broker := must(server.NewServer(c.server))
			broker.Start()
			defer broker.Shutdown()
			if !broker.ReadyForConnections(time.Minute) {
				t.Fatal("the server did not start")
			}
			if conn, err := nats.Connect(broker.ClientURL()); err == nil {
				conn.Close()
				t.Fatal("the server lets anybody in")
			}
			conn, err := nats.Connect(broker.ClientURL(), append(must(options(c.args...)), nats.Timeout(time.Minute))...)
			if err != nil {
				t.Fatal(err)
			}
			conn.Close()
		})
	}
}
