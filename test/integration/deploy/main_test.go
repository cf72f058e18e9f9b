//go:build integration

// Package deploy tests the files under deploy/ with the programs that read them.
package deploy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scaler/scaler/test/rigs/proctest"
)

const root = "../../.."

func TestMain(m *testing.M) { proctest.Main(m) }

// checkout returns a folder with a copy of deploy/, less the developer's own secrets.
func checkout(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	proctest.WritePrograms(t, func() error { return os.CopyFS(filepath.Join(dir, "deploy"), os.DirFS(filepath.Join(root, "deploy"))) })
	proctest.Must(t, os.RemoveAll(filepath.Join(dir, "deploy", "secrets")))
	return dir
}

// documented returns the shell block of docs/deploy.md that holds a phrase.
func documented(t *testing.T, phrase string) string {
	t.Helper()
	for _, rest := range strings.Split(read(t, root, "docs", "deploy.md"), "```sh\n")[1:] {
		if block, _, _ := strings.Cut(rest, "```"); strings.Contains(block, phrase) {
			return block
		}
	}
	t.Fatalf("docs/deploy.md has no shell block with %q", phrase)
	return ""
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	proctest.Must(t, err)
	return string(data)
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	proctest.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	proctest.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
