// Package realgitea runs Gitea's own server on loopback, with the repository acme/shop.
package realgitea

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"

	"github.com/scaler/scaler/internal/broker/embedded"
	"github.com/scaler/scaler/test/rigs/proctest"
)

// Scope is the organization's, as a connector names it.
const Scope = "orgs/acme"

const settings = `RUN_USER = %s
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = %t
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %d
ROOT_URL = %s/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
[api]
MAX_RESPONSE_ITEMS = 7
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
`

// Server is a running Gitea. Its pages hold 7 items, so that a few jobs take several.
type Server struct {
	*proctest.Process
	URL string
	// Token is an administrator's, for everything.
	Token        string
	program, dir string
}

// Job is one job of a workflow's run.
type Job struct {
	Name, Status, Conclusion string
}

// Runner is one that is registered.
type Runner struct {
	ID           int64
	Name, Status string
}

// Start makes a server in an empty folder. The caller must kill it.
func Start(ctx context.Context, program, dir string) (*Server, error) {
	port, portErr := embedded.FreePort()
	me, userErr := user.Current()
	if err := errors.Join(portErr, userErr); err != nil {
		return nil, err
	}
	s := &Server{URL: fmt.Sprint("http://127.0.0.1:", port), program: program, dir: dir}
	err := os.WriteFile(filepath.Join(dir, "app.ini"), fmt.Appendf(nil, settings, me.Username, os.Geteuid() == 0, port, s.URL), 0o600)
	if err == nil {
		s.Process, err = proctest.Launch(proctest.Command{Path: program, Args: s.arguments("web"), Dir: dir, Env: s.environment()})
	}
	if err != nil {
		return nil, err
	}
	if err := s.fill(ctx); err != nil {
		s.Kill()
		return nil, fmt.Errorf("%w\n%s%s", err, s.Stdout(), s.Stderr())
	}
	return s, nil
}

func (s *Server) fill(ctx context.Context) error {
	if err := proctest.Until(ctx, func() bool { return s.Exited() || s.Call(ctx, http.MethodGet, "version", "", nil) == nil }); err != nil {
		return err
	}
	output, err := s.run(ctx, s.program, s.arguments("admin", "user", "create", "--admin", "--username", "boss", "--random-password",
		"--must-change-password=false", "--email", "boss@example.invalid", "--access-token", "--access-token-name", "all", "--access-token-scopes", "all")...)
	_, token, _ := strings.Cut(output, "created... ")
	if s.Token, _, _ = strings.Cut(token, "\n"); err != nil {
		return err
	}
	err = errors.Join(s.Call(ctx, http.MethodPost, "orgs", `{"username":"acme"}`, nil), s.Call(ctx, http.MethodPost, Scope+"/repos", `{"name":"shop"}`, nil))
	if err == nil {
		_, err = s.run(ctx, "git", "init", "-q", "-b", "main", "shop")
	}
	return err
}

func (s *Server) arguments(command ...string) []string {
	return append([]string{"--work-path", s.dir, "--config", filepath.Join(s.dir, "app.ini")}, command...)
}

func (s *Server) environment() []string {
	return []string{"HOME=" + s.dir, "no_proxy=*", "GIT_CONFIG_NOSYSTEM=1"}
}

func (s *Server) run(ctx context.Context, program string, args ...string) (string, error) {
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.Env = s.dir, append(os.Environ(), s.environment()...)
	output, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", command, err, output)
	}
	return string(output), err
}

// NewToken makes another of the administrator's tokens, with scopes such as read:organization.
func (s *Server) NewToken(ctx context.Context, scopes string) (string, error) {
	output, err := s.run(ctx, s.program, s.arguments("admin", "user", "generate-access-token", "--username", "boss", "--token-name", scopes, "--scopes", scopes, "--raw")...)
	// Warnings may come first.
	output = strings.TrimSpace(output)
	return output[strings.LastIndex(output, "\n")+1:], err
}

// Call makes a call under /api/v1, and decodes its reply unless that is nil.
func (s *Server) Call(ctx context.Context, method, path, body string, reply any) error {
	request, err := http.NewRequestWithContext(ctx, method, s.URL+"/api/v1/"+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	if request.Header.Set("Content-Type", "application/json"); s.Token != "" {
		request.Header.Set("Authorization", "token "+s.Token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	switch {
	case response.StatusCode/100 != 2:
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, bytes.TrimSpace(data))
	case err != nil || reply == nil:
		return err
	}
	return json.Unmarshal(data, reply)
}

// Push commits a workflow and pushes it, which runs it.
func (s *Server) Push(ctx context.Context, workflow string) error {
	folder := filepath.Join(s.dir, "shop/.gitea/workflows")
	if err := errors.Join(os.MkdirAll(folder, 0o755), os.WriteFile(filepath.Join(folder, "ci.yaml"), []byte(workflow), 0o644)); err != nil {
		return err
	}
	_, err := s.run(ctx, "sh", "-c", `cd shop && git add . && git -c user.name=ci -c user.email=ci@example.invalid commit -q --allow-empty -m ci &&
		git -c "http.extraHeader=Authorization: token $1" push -q "$2/acme/shop.git" main`, "sh", s.Token, s.URL)
	return err
}

// Hook has each change of a job sent to a URL, signed with a secret.
func (s *Server) Hook(ctx context.Context, url, secret string) error {
	return s.Call(ctx, http.MethodPost, Scope+"/hooks",
		fmt.Sprintf(`{"type":"gitea","active":true,"events":["workflow_job"],"config":{"url":%q,"content_type":"json","secret":%q}}`, url, secret), nil)
}

// Jobs lists all jobs.
func (s *Server) Jobs(ctx context.Context) ([]Job, error) {
	var reply struct{ Jobs []Job }
	err := s.Call(ctx, http.MethodGet, Scope+"/actions/jobs", "", &reply)
	return reply.Jobs, err
}

// Runners lists all runners.
func (s *Server) Runners(ctx context.Context) ([]Runner, error) {
	var reply struct{ Runners []Runner }
	err := s.Call(ctx, http.MethodGet, Scope+"/actions/runners", "", &reply)
	return reply.Runners, err
}

// MachineEnv lets deploy/agent/runners/gitea.sh run a runner program as this user, with its files in dir, which must be on the PATH.
func MachineEnv(runner, dir string) ([]string, error) {
	me, err := user.Current()
	if err != nil {
		return nil, err
	}
	return []string{"GITEA_RUNNER_USER=" + me.Username, "GITEA_RUNNER_DIR=" + dir}, os.Symlink(runner, filepath.Join(dir, "gitea-runner"))
}
