package guides

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestTheExampleProviderPassesInAnotherModule(t *testing.T) {
	const module = "github.com/scaler/scaler"
	root, err := filepath.Abs("../..")
	proctest.Must(t, err)
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(root, name))
		proctest.Must(t, err)
		return string(text)
	}
	quotes := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read("docs/providers/writing.md"), -1)
	if len(quotes) == 0 {
		t.Error("the guide quotes no code")
	}
	for _, quote := range quotes {
		if !strings.Contains(read("examples/provider/acme.go")+read("examples/provider/acme_test.go"), quote[1]) {
			t.Errorf("the guide quotes what the example lacks:\n%s", quote[1])
		}
	}

	dir := t.TempDir()
	proctest.Must(t, os.CopyFS(dir, os.DirFS(filepath.Join(root, "examples/provider"))))
	// With the project's own requirements and checksums, all that it needs is in the module cache.
	for _, name := range []string{"go.mod", "go.sum"} {
		proctest.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(read(name)), 0o600))
	}
	run := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off")
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("go %v: %v\n%s", args, err, output)
		}
		return string(output)
	}
	run("mod", "edit", "-module", "example.com/acme", "-require", module+"@v0.0.0", "-replace", module+"="+root)
	if output := run("test", "-vet=off", "-count=1", "-v"); !strings.Contains(output, "--- PASS: TestProvider/repeated_grow") {
		t.Errorf("the suite did not run:\n%s", output)
	}
}
