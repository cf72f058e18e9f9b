// Package securednats runs the cluster of deploy/nats inside a test's process, from those very files.
package securednats

import (
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/test/rigs/proctest"
)

// The users that deploy/nats defines. A team's user has the name of its source.
const (
	Worker   = "worker"
	Operator = "operator"
	Drain    = "drain"
	Admin    = "admin"
	System   = "system"
	Web      = "web"
)

const size = 3

// Cluster is three servers with TLS, accounts and permissions.
type Cluster struct {
	Servers []*server.Server
	// URL lists every server, as --nats-url takes them.
	URL string
	// Authority signed the servers' certificate.
	Authority *Authority

	passwords map[string]string
	log       serverLog
	file      string
	variables []map[string]string // each server's
}

// Start runs a cluster until the test ends, and returns once it can place a stream with three replicas.
// Teams other than web are added as teams.conf says: by copying its block.
func Start(t testing.TB, moreTeams ...string) *Cluster {
	t.Helper()
	c := &Cluster{Authority: NewAuthority(t), passwords: map[string]string{}}
	certificate := c.Authority.Issue(t, "localhost")
	variables := map[string]string{"NATS_TLS_CERT": certificate.Cert, "NATS_TLS_KEY": certificate.Key, "NATS_TLS_CA": c.Authority.File}
	for _, user := range append([]string{Worker, Operator, Drain, Admin, System, Web}, moreTeams...) {
		c.passwords[user] = "p" + rand.Text()
		variables["NATS_"+strings.ToUpper(user)+"_PASSWORD"] = c.passwords[user]
	}
	var routePorts [size]int
	var routes, urls []string
	for i := range routePorts {
		routePorts[i] = proctest.FreePort(t)
		routes = append(routes, fmt.Sprintf("nats://localhost:%d", routePorts[i]))
	}
	variables["NATS_ROUTES"] = "[" + strings.Join(routes, ", ") + "]"

	c.file = configuration(t, moreTeams)
	for i, routePort := range routePorts {
		address := loopback(proctest.FreePort(t))
		maps.Copy(variables, map[string]string{
			"NATS_SERVER_NAME": fmt.Sprintf("nats-%d", i), "NATS_CLIENT_LISTEN": address,
			"NATS_ROUTE_LISTEN": loopback(routePort), "NATS_MONITOR_LISTEN": loopback(proctest.FreePort(t)),
		})
		c.variables = append(c.variables, maps.Clone(variables))
		c.Servers = append(c.Servers, c.StartEmpty(t, i))
		urls = append(urls, "tls://"+address)
	}
	c.URL = strings.Join(urls, ",")
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the servers logged:\n%s", strings.Join(c.log.lines(), "\n"))
		}
	})
	if err := proctest.Until(proctest.Context(t), c.ready); err != nil {
		t.Fatalf("the cluster elected no leader: %v", err)
	}
	return c
}

// Password is a user's password.
func (c *Cluster) Password(user string) string { return c.passwords[user] }

// Env holds the variables with which either of scaler's programs logs in as a user.
func (c *Cluster) Env(user string) []string {
	return []string{
		"SCALER_NATS_URL=" + c.URL, "SCALER_NATS_CA=" + c.Authority.File,
		"SCALER_NATS_USER=" + user, "SCALER_NATS_PASSWORD=" + c.passwords[user],
	}
}

// Connect logs in as a user until the test ends. Refusals show in [Cluster.Violations] and the connection's LastError.
func (c *Cluster) Connect(t testing.TB, user string, options ...nats.Option) *nats.Conn {
	t.Helper()
	conn, err := nats.Connect(c.URL, append([]nats.Option{
		nats.UserInfo(user, c.passwords[user]), nats.RootCAs(c.Authority.File), nats.Timeout(proctest.Patience),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	}, options...)...)
	proctest.Must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

// Violations returns the log line of each thing that the servers have refused a user.
func (c *Cluster) Violations(user string) []string {
	return slices.DeleteFunc(c.log.lines(), func(line string) bool {
		// The second form is the oldest server's.
		named := strings.Contains(line, "user:"+user+`"`) || strings.Contains(line, `User "`+user+`"`)
		return !named || !strings.Contains(line, "Violation")
	})
}

// environment guards the process's variables, which is the only place where a server looks for them.
var environment sync.Mutex

func readOptions(file string, variables map[string]string) (*server.Options, error) {
	environment.Lock()
	defer environment.Unlock()
	for name, value := range variables {
		if err := os.Setenv(name, value); err != nil {
			return nil, err
		}
		defer func() { _ = os.Unsetenv(name) }()
	}
	return server.ProcessConfigFile(file)
}

// StartEmpty starts a server with the name and addresses of Servers[i], and an empty disk.
func (c *Cluster) StartEmpty(t testing.TB, i int) *server.Server {
	t.Helper()
	c.variables[i]["NATS_STORE_DIR"] = t.TempDir()
	options, err := readOptions(c.file, c.variables[i])
	proctest.Must(t, err)
	options.NoSigs = true
	member, err := server.NewServer(options)
	proctest.Must(t, err)
	member.SetLoggerV2(&c.log, false, false, false)
	member.Start()
	t.Cleanup(func() {
		member.Shutdown()
		member.WaitForShutdown()
	})
	return member
}

func (c *Cluster) ready() bool {
	known := 0
	for _, member := range c.Servers {
		if !member.JetStreamIsCurrent() {
			return false
		}
		if member.JetStreamIsLeader() {
			known = len(member.JetStreamClusterPeers())
		}
	}
	return known == size
}

// configuration returns the path of nats.conf: the shipped one, or a copy with more teams.
func configuration(t testing.TB, moreTeams []string) string {
	t.Helper()
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	proctest.Must(t, err)
	shipped := filepath.Join(filepath.Dir(strings.TrimSpace(string(goMod))), "deploy", "nats")
	if len(moreTeams) == 0 {
		return filepath.Join(shipped, "nats.conf")
	}
	dir := t.TempDir()
	proctest.Must(t, os.CopyFS(dir, os.DirFS(shipped)))
	block, err := os.ReadFile(filepath.Join(shipped, "teams.conf"))
	proctest.Must(t, err)
	accounts, err := os.ReadFile(filepath.Join(shipped, "accounts.conf"))
	proctest.Must(t, err)
	line := regexp.MustCompile(`.*account: web,.*\n`).FindString(string(accounts))
	teams, lines := string(block), line
	for _, team := range moreTeams {
		teams += strings.NewReplacer("web", team, "WEB", strings.ToUpper(team)).Replace(string(block))
		lines += strings.ReplaceAll(line, "web", team)
	}
	proctest.Must(t, os.WriteFile(filepath.Join(dir, "accounts.conf"), []byte(strings.Replace(string(accounts), line, lines, 1)), 0o600))
	proctest.Must(t, os.WriteFile(filepath.Join(dir, "teams.conf"), []byte(teams), 0o600))
	return filepath.Join(dir, "nats.conf")
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
