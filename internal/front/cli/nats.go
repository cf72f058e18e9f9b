package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"github.com/spf13/pflag"

	"github.com/scaler/scaler/internal/base/userfile"
	"github.com/scaler/scaler/internal/broker/jsapi"
)

// DefaultURL is where a worker's embedded server listens.
const DefaultURL = "nats://127.0.0.1:4222"

// NATSFlags say which NATS to use and how to log in to it.
type NATSFlags struct {
	// URL is empty when none was given. It may hold a password: print it through [Redact].
	URL       string
	Namespace string
	Domain    string

	creds, nkey, token, user, password string
	ca, cert, key                      string
	inboxPrefix                        string
	tlsFirst                           bool
}

// Register adds the flags to a set.
func (f *NATSFlags) Register(flags *pflag.FlagSet) {
	flags.StringVar(&f.URL, "nats-url", "", "NATS server `URL`, or several with commas (default: the embedded server, "+DefaultURL+")")
	flags.StringVar(&f.Namespace, "namespace", "scale", "`prefix` of subjects and stream names")
	flags.StringVar(&f.creds, "nats-creds", "", "NATS credentials `file`")
	flags.StringVar(&f.nkey, "nats-nkey", "", "`file` with an NKey seed")
	flags.StringVar(&f.token, "nats-token", "", "NATS `token`; the variable keeps it out of the process list")
	flags.StringVar(&f.user, "nats-user", "", "NATS user `name`")
	flags.StringVar(&f.password, "nats-password", "", "that user's `password`; the variable keeps it out of the process list")
	flags.StringVar(&f.ca, "nats-ca", "", "PEM `file` of the authorities that sign the server's certificate")
	flags.StringVar(&f.cert, "nats-cert", "", "PEM `file` with the client certificate for mutual TLS")
	flags.StringVar(&f.key, "nats-key", "", "PEM `file` with that certificate's key")
	flags.BoolVar(&f.tlsFirst, "nats-tls-first", false, "start TLS before the server speaks, for one with tls.handshake_first")
	flags.StringVar(&f.Domain, "nats-domain", "", "JetStream `domain` that holds the streams, when the server is a leaf node")
	flags.StringVar(&f.inboxPrefix, "nats-inbox-prefix", "", "`prefix` of reply subjects, for a user who may not subscribe to _INBOX")
}

// Options checks the flags and returns what they ask of a connection. The credentials file and the TLS files
// are read again at each reconnect, so they can be renewed under a running program.
func (f *NATSFlags) Options() ([]nats.Option, error) {
	if err := errors.Join(f.checkURL(), f.checkCombination()); err != nil {
		return nil, err
	}
	var (
		options []nats.Option
		faults  []error
		trial   nats.Options
	)
	// Trying each option here lets a fault name its flag, before anything is dialled.
	add := func(flag string, option nats.Option, err error) {
		if err == nil {
			err = option(&trial)
		}
		if err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", flag, err))
		}
		options = append(options, option)
	}
	if f.creds != "" {
		add("--nats-creds", nats.UserCredentials(f.creds), readable(f.creds))
	}
	if f.nkey != "" {
		option, err := nkeyOption(f.nkey)
		add("--nats-nkey", option, err)
	}
	if f.token != "" {
		add("--nats-token", nats.Token(f.token), nil)
	}
	if f.user != "" {
		add("--nats-user", nats.UserInfo(f.user, f.password), nil)
	}
	if f.ca != "" {
		add("--nats-ca", nats.RootCAs(f.ca), readable(f.ca))
	}
	if f.cert != "" {
		add("--nats-cert", nats.ClientCert(f.cert, f.key), cmp.Or(readable(f.cert), readable(f.key)))
	}
	if f.tlsFirst {
		add("--nats-tls-first", nats.TLSHandshakeFirst(), nil)
	}
	if f.inboxPrefix != "" {
		add("--nats-inbox-prefix", nats.CustomInboxPrefix(f.inboxPrefix), nil)
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	return options, nil
}

// readable gets ahead of nats.go, which reads a file to its end however long it is.
func readable(file string) error {
	contents, err := userfile.Read(file, userfile.MaxCredentialMiB)
	clear(contents)
	return err
}

// nkeyOption keeps to the key that the file has now. nats.go fixes a connection's public key but reads the seed
// again at each reconnect, so a replaced file would lock a running program out although its key is still valid.
func nkeyOption(file string) (nats.Option, error) {
	contents, err := userfile.Read(file, userfile.MaxCredentialMiB)
	if err != nil {
		return nil, err
	}
	defer clear(contents)
	pair, err := nkeys.ParseDecoratedUserNKey(contents)
	if err != nil {
		return nil, err
	}
	public, err := pair.PublicKey()
	return nats.Nkey(public, pair.Sign), err
}

// checkURL gets ahead of nats.Connect, whose error for a malformed URL quotes it, password and all.
func (f *NATSFlags) checkURL() error {
	if f.URL == "" {
		return nil
	}
	for server := range strings.SplitSeq(f.URL, ",") {
		server = strings.TrimSpace(server)
		if !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		if parsed, err := url.Parse(server); err != nil || strings.Count(server, "@") > 0 && parsed.User == nil {
			return fmt.Errorf("--nats-url: %q is not a URL such as %s (percent-encode punctuation in a password)", Redact(f.URL), DefaultURL)
		}
	}
	return nil
}

func (f *NATSFlags) checkCombination() error {
	var faults []error
	if err := jsapi.CheckDomain(f.Domain); err != nil {
		faults = append(faults, fmt.Errorf("--nats-domain: %w", err))
	}
	if f.creds != "" && f.nkey != "" {
		faults = append(faults, errors.New("give --nats-creds or --nats-nkey, not both"))
	}
	if f.password != "" && f.user == "" {
		faults = append(faults, errors.New("--nats-password needs --nats-user"))
	}
	if (f.cert == "") != (f.key == "") {
		faults = append(faults, errors.New("--nats-cert and --nats-key go together"))
	}
	return errors.Join(faults...)
}

// notAnAddress matches a query, and what stands for a port and is none, as in user:password without the host.
var notAnAddress = regexp.MustCompile(`(\?).*|(:)[0-9]*[^0-9/,:?\]\s][^\]]*$`)

// Redact hides the user, password or token in a URL or a comma-separated list of them, well formed or not.
func Redact(urls string) string {
	var servers []string
	for _, piece := range strings.Split(urls, ",") {
		// A piece without a scheme may be the rest of a password that holds a comma.
		if len(servers) > 0 && !strings.Contains(piece, "://") {
			servers[len(servers)-1] += "," + piece
		} else {
			servers = append(servers, piece)
		}
	}
	for i, server := range servers {
		at := strings.LastIndex(server, "@")
		servers[i] = server[:at+1] + notAnAddress.ReplaceAllString(server[at+1:], "$1$2***")
		if server = servers[i]; at < 0 {
			continue
		}
		scheme, _, found := strings.Cut(server[:at], "://")
		if found && !strings.ContainsAny(scheme, ":@") {
			servers[i] = scheme + "://***" + server[at:]
		} else {
			servers[i] = "***" + server[at:]
		}
	}
	return strings.Join(servers, ",")
}
