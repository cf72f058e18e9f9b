//go:build integration

// Package release uses scaler as people outside the project do. It starts from a clone, so it tests the last commit.
package release

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
)

const module = "github.com/scaler/scaler"

// The parts share a clone and run in turn, so that each finds in the build cache what the one before it compiled.
func TestFromAClone(t *testing.T) {
	root, err := filepath.Abs("../../..")
	proctest.Must(t, err)
	clone := filepath.Join(t.TempDir(), "scaler")
	run(t, "", "git", "clone", "--quiet", "file://"+root, clone)

	t.Run("make install", func(t *testing.T) { install(t, clone) })
	t.Run("make dist", func(t *testing.T) { dist(t, clone) })
	t.Run("another module", func(t *testing.T) { importPackages(t, clone) })
}

func install(t *testing.T, clone string) {
	stage := filepath.Join(t.TempDir(), "with space")
	bin := filepath.Join(stage, "opt", "bin")
	run(t, clone, "make", "install", "DESTDIR="+stage, "PREFIX=/opt")
	mainJob(t, bin, strings.TrimSpace(run(t, clone, "git", "describe", "--tags", "--always")))

	run(t, clone, "make", "uninstall", "DESTDIR="+stage, "PREFIX=/opt")
	if left, err := os.ReadDir(bin); err != nil || len(left) > 0 {
		t.Errorf("make uninstall left %v: %v", left, err)
	}
}

func dist(t *testing.T, clone string) {
	const version = "v1.2.3"
	run(t, clone, "deploy/make-secrets")
	run(t, clone, "make", "dist", "VERSION="+version, "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)

	name := fmt.Sprintf("scaler_%s_%s_%s", version, runtime.GOOS, runtime.GOARCH)
	archive := filepath.Join(clone, "dist", name+".tar.gz")
	sums := string(read(t, filepath.Join(clone, "dist", "SHA256SUMS")))
	if want := fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(read(t, archive)), name); sums != want {
		t.Errorf("SHA256SUMS is %q, want %q", sums, want)
	}

	unpacked := t.TempDir()
	listing := run(t, unpacked, "tar", "-tzf", archive)
	for _, file := range []string{"LICENSE", "docs/deploy.md", "deploy/systemd/scaler-worker.service", "deploy/helm/scaler/Chart.yaml"} {
		if !strings.Contains(listing, name+"/"+file+"\n") {
			t.Errorf("the archive lacks %s", file)
		}
	}
	if strings.Contains(listing, "deploy/secrets") {
		t.Errorf("the archive holds the builder's secrets:\n%s", listing)
	}
	run(t, unpacked, "tar", "-xzf", archive)
	run(t, filepath.Join(unpacked, name), "./scaler-worker", "check", "--config", "deploy/scaler.yaml")
	mainJob(t, filepath.Join(unpacked, name), version)
}

func importPackages(t *testing.T, clone string) {
	dir := t.TempDir()
	proctest.Must(t, os.CopyFS(dir, os.DirFS("testdata/consumer")))
	// With the project's checksums it needs no checksum database.
	proctest.Must(t, os.WriteFile(filepath.Join(dir, "go.sum"), read(t, filepath.Join(clone, "go.sum")), 0o600))
	run(t, dir, "go", "mod", "init", "example.com/consumer")
	run(t, dir, "go", "mod", "edit", "-require", module+"@v0.0.0", "-replace", module+"="+clone)
	if output := run(t, dir, "go", "test", "-mod=mod", "-trimpath", "-vet=off", "-count=1", "-v"); !strings.Contains(output, "--- PASS: TestClaim") {
		t.Errorf("its test did not run:\n%s", output)
	}

	linked := run(t, dir, "go", "list", "-deps", "-test")
	if !strings.Contains(linked, module+"/pkg/client\n") {
		t.Fatalf("it does not link pkg/client:\n%s", linked)
	}
	for path := range strings.Lines(linked) {
		for _, sdk := range []string{"aliyun", "alibabacloud", "github.com/aws/", "hetznercloud", "packethost", "equinix", "k8s.io/"} {
			if strings.Contains(path, sdk) {
				t.Errorf("it links %s", path)
			}
		}
	}
}

// mainJob scales the demo group up, repeats that request, and scales it down.
func mainJob(t *testing.T, bin, version string) {
	t.Helper()
	dir, port := t.TempDir(), strconv.Itoa(proctest.FreePort(t))
	workerPath, publisherPath := filepath.Join(bin, "scaler-worker"), filepath.Join(bin, "scaler-publisher")
	for _, program := range []string{workerPath, publisherPath} {
		if got := run(t, dir, program, "--version"); !strings.HasSuffix(got, " "+version+"\n") {
			t.Errorf("%s --version prints %q, want %s", program, got, version)
		}
	}

	worker, err := proctest.LaunchWorker(proctest.Command{Path: workerPath, Args: []string{"--embedded-port", port}, Dir: dir})
	proctest.Must(t, err)
	defer worker.Kill()
	proctest.Must(t, worker.WaitReady(proctest.Context(t)))

	for _, step := range []struct {
		request string
		nodes   int
	}{{"add demo 3 --id up", 3}, {"add demo 3 --id up", 3}, {"set demo 1 --id down", 1}} {
		args := append(strings.Fields(step.request), "--wait", "--wait-timeout", proctest.Patience.String(), "--json", "--nats-url", "127.0.0.1:"+port)
		var result events.Result
		proctest.Must(t, json.Unmarshal([]byte(run(t, dir, publisherPath, args...)), &result))
		nodes, err := proctest.NodeFiles(filepath.Join(dir, "scaler-data", "nodes"), "demo")
		if err != nil || result.Outcome != events.Completed || len(nodes) != step.nodes {
			t.Fatalf("%s ended as %+v with the nodes %v, want %d: %v", step.request, result, nodes, step.nodes, err)
		}
	}
	worker.Terminate(t)
}

// run returns what a program prints. Only go test's timeout bounds it, since it may compile everything.
func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	// The make that runs these tests must not hand its own settings down.
	env := []string{"MAKEFLAGS=", "RACE=", "CGO_ENABLED=0", "GOWORK=off"}
	process := proctest.Start(t, proctest.Command{Path: program, Args: args, Dir: dir, Env: env})
	if code, err := process.Wait(context.Background()); err != nil || code != 0 {
		t.Fatalf("%s %v exited with %d: %v", program, args, code, err)
	}
	return process.Stdout()
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	proctest.Must(t, err)
	return data
}
