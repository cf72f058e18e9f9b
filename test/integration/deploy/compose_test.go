//go:build integration

package deploy

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scaler/scaler/test/rigs/proctest"
)

type service struct {
	Entrypoint  []string
	Command     []string
	Environment map[string]string
	Deploy      struct{ Replicas int }
	Volumes     []struct{ Type, Source, Target string }
}

// unpack makes a folder under dir for each named volume.
func (s service) unpack(t *testing.T, dir string) container {
	t.Helper()
	unpacked := container{command: append(s.Entrypoint, s.Command...), env: s.Environment, mounts: map[string]string{}, probes: []string{"/healthz"}}
	for _, mount := range s.Volumes {
		if mount.Type == "volume" {
			mount.Source = filepath.Join(dir, "volumes", mount.Source)
			proctest.Must(t, os.MkdirAll(mount.Source, 0o700))
		}
		// A file that is mounted into a volume has to lie there, for the paths that start at its folder.
		if volume, inside := unpacked.mounts[filepath.Dir(mount.Target)]; inside {
			mount.Source = write(t, filepath.Join(volume, filepath.Base(mount.Target)), read(t, mount.Source))
		}
		unpacked.mounts[mount.Target] = mount.Source
	}
	return unpacked
}

func makeSecrets(t *testing.T, dir string, want int, names ...string) {
	t.Helper()
	proctest.Run(t, want, proctest.Command{Path: filepath.Join(dir, "deploy", "make-secrets"), Args: names})
}

func TestCompose(t *testing.T) {
	t.Parallel()
	dir := checkout(t)
	makeSecrets(t, dir, 0)
	config := proctest.Run(t, 0, proctest.Command{Path: proctest.Tool(t, "docker-compose"), Dir: dir,
		Args: []string{"--file", "deploy/compose.yaml", "--profile", "tools", "config", "--format", "json"}})
	var project struct{ Services map[string]service }
	proctest.Must(t, json.Unmarshal([]byte(config.Stdout()), &project))
	unpack := func(name string) container { return project.Services[name].unpack(t, dir) }

	host := newHost(dir)
	host.startNATS(t, []container{unpack("nats-0"), unpack("nats-1"), unpack("nats-2")})
	var workers []*proctest.Worker
	for range project.Services["worker"].Deploy.Replicas {
		workers = append(workers, host.startWorker(t, unpack("worker")))
	}
	if len(workers) != 3 {
		t.Fatalf("there are %d workers, want 3", len(workers))
	}

	host.add(t, unpack("publisher"), "first", 3, 3)
	workers[0].Terminate(t)
	workers[1].Terminate(t)
	host.add(t, unpack("publisher"), "first", 3, 3)
	host.add(t, unpack("publisher"), "second", 1, 4)
	host.addThroughGateway(t, unpack("gateway"), 5)
	if nodes, err := proctest.NodeFiles(filepath.Join(dir, "volumes", "nodes", "nodes"), "demo"); len(nodes) != 5 {
		t.Errorf("the shared volume has the nodes %v, want 5: %v", nodes, err)
	}
}

func TestMakeSecretsKeepsWhatIsThere(t *testing.T) {
	dir := checkout(t)
	secrets := filepath.Join(dir, "deploy", "secrets")
	makeSecrets(t, dir, 2, "nats,DNS:other")
	makeSecrets(t, dir, 0)
	authority, certificate, passwords := read(t, secrets, "ca.crt"), read(t, secrets, "tls.crt"), read(t, secrets, "passwords.env")
	tokens := read(t, secrets, "tokens.yaml")

	write(t, filepath.Join(dir, "deploy", "nats", "ml.conf"), "password: $NATS_ML_PASSWORD\n")
	makeSecrets(t, dir, 0)
	if added, kept := strings.CutPrefix(read(t, secrets, "passwords.env"), passwords); !kept || !strings.HasPrefix(added, "NATS_ML_PASSWORD=p") {
		t.Error("a new team did not get a password after the old ones")
	}
	makeSecrets(t, dir, 2, "nats.example.com")
	if read(t, secrets, "tls.crt") != certificate {
		t.Error("the certificate was replaced")
	}

	proctest.Must(t, os.Remove(filepath.Join(secrets, "tls.crt")))
	makeSecrets(t, dir, 0, "nats.example.com")
	if read(t, secrets, "ca.crt") != authority {
		t.Error("a renewal replaced the authority")
	}
	proctest.Run(t, 0, proctest.Command{Path: proctest.Tool(t, "openssl"), Dir: secrets,
		Args: []string{"verify", "-CAfile", "ca.crt", "-verify_hostname", "nats.example.com", "tls.crt"}})

	if folder, err := os.Stat(secrets); err != nil || folder.Mode().Perm() != 0o700 || read(t, secrets, "tokens.yaml") != tokens {
		t.Errorf("the folder is open to others, or the tokens were replaced: %v", err)
	}
	files, err := os.ReadDir(secrets)
	proctest.Must(t, err)
	for _, file := range files {
		info, err := file.Info()
		proctest.Must(t, err)
		if mounted := filepath.Ext(file.Name()) == ".crt" || file.Name() == "tokens.yaml"; !mounted && info.Mode() != fs.FileMode(0o600) {
			t.Errorf("%s has the mode %s", file.Name(), info.Mode())
		}
	}
}
