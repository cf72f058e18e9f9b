package secured

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/secured/securednats"
)

// login is a fresh secret: the settings of a server that takes nothing else, and what a program needs for it.
type login struct {
	server string
	// jetStream is more settings of the jetstream block.
	jetStream string
	// files maps a variable to the contents of the file that it names.
	files map[string][]byte
	env   []string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func tokenLogin(*testing.T) login {
	return login{server: `authorization {token: "open sesame", timeout: 60}`, env: []string{"SCALER_NATS_TOKEN=open sesame"}}
}

func nkeyLogin(*testing.T) login {
	user := must(nkeys.CreateUser())
	return login{
		server: fmt.Sprintf("authorization {users: [{nkey: %s}], timeout: 60}", must(user.PublicKey())),
		files:  map[string][]byte{"SCALER_NATS_NKEY": must(user.Seed())},
	}
}

func mutualTLSLogin(t *testing.T) login {
	authority := securednats.NewAuthority(t)
	ours, theirs := authority.Issue(t, "client"), authority.Issue(t, "localhost")
	return login{
		server: fmt.Sprintf("tls {cert_file: %q, key_file: %q, ca_file: %q, verify: true, timeout: 60}", theirs.Cert, theirs.Key, authority.File),
		files: map[string][]byte{
			"SCALER_NATS_CA":   must(os.ReadFile(authority.File)),
			"SCALER_NATS_CERT": must(os.ReadFile(ours.Cert)), "SCALER_NATS_KEY": must(os.ReadFile(ours.Key)),
		},
	}
}

// credentialsLogins issues users of one account, and revokes each when it issues the next.
func credentialsLogins() func(*testing.T) login {
	operator, system, account := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateAccount())
	operatorClaims := jwt.NewOperatorClaims(must(operator.PublicKey()))
	systemClaims, accountClaims := jwt.NewAccountClaims(must(system.PublicKey())), jwt.NewAccountClaims(must(account.PublicKey()))
	accountClaims.Limits.DiskStorage, accountClaims.Limits.MemoryStorage = jwt.NoLimit, jwt.NoLimit
	return func(*testing.T) login {
		user := must(nkeys.CreateUser())
		userClaims := jwt.NewUserClaims(must(user.PublicKey()))
		defer accountClaims.Revoke(userClaims.Subject)
		return login{
			server: fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload {%s: %q, %s: %q}\nauthorization {timeout: 60}",
				must(operatorClaims.Encode(operator)), systemClaims.Subject,
				systemClaims.Subject, must(systemClaims.Encode(operator)), accountClaims.Subject, must(accountClaims.Encode(operator))),
			files: map[string][]byte{"SCALER_NATS_CREDS": must(jwt.FormatUserConfig(must(userClaims.Encode(account)), must(user.Seed())))},
		}
	}
}

// install writes the login's files into a folder, over those of an earlier one, and returns a program's variables.
func (l login) install(t *testing.T, dir string, port int) []string {
	t.Helper()
	env := append([]string{fmt.Sprintf("SCALER_NATS_URL=nats://127.0.0.1:%d", port)}, l.env...)
	for variable, contents := range l.files {
		proctest.Must(t, os.WriteFile(filepath.Join(dir, variable), contents, 0o600))
		env = append(env, variable+"="+filepath.Join(dir, variable))
	}
	return env
}

func (l login) serve(t *testing.T, dir string, port int) (stop func()) {
	t.Helper()
	options := &server.Options{NoSigs: true}
	proctest.Must(t, options.ProcessConfigString(fmt.Sprintf("listen: 127.0.0.1:%d\njetstream {store_dir: %q\n%s}\n%s", port, dir, l.jetStream, l.server)))
	broker := must(server.NewServer(options))
	broker.Start()
	stop = func() {
		broker.Shutdown()
		broker.WaitForShutdown()
	}
	t.Cleanup(stop)
	if !broker.ReadyForConnections(proctest.Patience) {
		t.Fatal("the server did not start")
	}
	return stop
}

// station is a server with one kind of login, and a worker and a publisher that have used it.
type station struct {
	site
	data, secrets string
	port          int
	first         login
	env           []string
	stopServer    func()
	worker        *proctest.Worker
}

func logIn(t *testing.T, first login) station {
	t.Helper()
	s := station{site: newSite(t), data: t.TempDir(), secrets: t.TempDir(), port: proctest.FreePort(t), first: first}
	s.stopServer, s.env = first.serve(t, s.data, s.port), first.install(t, s.secrets, s.port)
	s.worker = s.startWorker(t, s.env)
	proctest.Must(t, s.worker.WaitReady(proctest.Context(t)))
	complete(t, s.env, "set", "gpu", "1")
	proctest.Run(t, 3, publisher(t, s.env[:1], "status"))
	return s
}

func TestBothProgramsTakeAToken(t *testing.T) {
	t.Parallel()
	logIn(t, tokenLogin(t)).expectSize(t, "gpu", 1)
}

func TestBothProgramsTakeAnNKeyAndAWorkerKeepsItsOwn(t *testing.T) {
	t.Parallel()
	s := logIn(t, nkeyLogin(t))
	nkeyLogin(t).install(t, s.secrets, s.port)
	s.stopServer()
	s.first.serve(t, s.data, s.port)
	complete(t, s.first.install(t, t.TempDir(), s.port), "set", "gpu", "2")
	s.expectSize(t, "gpu", 2)
}

func TestBothProgramsPickUpRotatedFiles(t *testing.T) {
	t.Parallel()
	for name, issue := range map[string]func(*testing.T) login{"credentials file": credentialsLogins(), "mutual TLS": mutualTLSLogin} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := logIn(t, issue(t))
			complete(t, s.env, "pause", "gpu")
			waiting := proctest.Start(t, publisher(t, s.env, "set", "gpu", "2", "--id", "held", "--wait"))
			eventually(t, "the publisher to wait", func() bool {
				return s.worker.Logged("gpu", "held") && strings.Contains(waiting.Stdout()+waiting.Stderr(), "held")
			})

			// The new server takes only the new files.
			s.stopServer()
			second := issue(t)
			second.install(t, s.secrets, s.port)
			second.serve(t, s.data, s.port)
			complete(t, s.env, "resume", "gpu")
			waiting.ExpectExit(t, 0)
			s.expectSize(t, "gpu", 2)
		})
	}
}
