package proctest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

var (
	binDir    string
	withRace  bool
	buildOnce = sync.OnceValue(build)
)

// Main is the body of TestMain in a package that runs the programs. They have the race detector if the test has it,
// and are deleted after the tests.
func Main(m *testing.M) {
	info, ok := debug.ReadBuildInfo()
	withRace = ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	MainWithoutRace(m)
}

// MainWithoutRace is [Main] for a package that also runs the same code in its own process, where the race detector
// sees it. The programs are then several times cheaper to run.
func MainWithoutRace(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "scaler-bin-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

// Program returns the path of scaler-worker or scaler-publisher. The first call builds both.
func Program(t testing.TB, name string) string {
	t.Helper()
	if err := buildOnce(); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(binDir, name)
}

// Tool returns the path of an outside program: the one in .tools/bin, else the one on PATH.
func Tool(t testing.TB, name string) string {
	t.Helper()
	root, err := moduleRoot()
	if err != nil {
		t.Fatal(err)
	}
	for _, candidate := range []string{filepath.Join(root, ".tools", "bin", name), name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	t.Fatalf("%s is not installed: run make test-integration", name)
	return ""
}

func build() error {
	if binDir == "" {
		return errors.New("this package's TestMain must call proctest.Main")
	}
	root, err := moduleRoot()
	if err != nil {
		return err
	}
	// go test reuses a cached result unless a file or folder that the test itself read has changed.
	for _, sources := range []string{"cmd", "internal", "pkg"} {
		err := filepath.WalkDir(filepath.Join(root, sources), func(_ string, _ fs.DirEntry, err error) error { return err })
		if err != nil {
			return err
		}
	}
	for _, name := range []string{"scaler-worker", "scaler-publisher"} {
		// Unlike go build, go run keeps what it links in the build cache, so test packages share one link.
		// In place of running the program, it copies it.
		cmd := exec.Command("go", "run", "-buildvcs=false", fmt.Sprint("-race=", withRace), "-exec", "cp", "./cmd/"+name, filepath.Join(binDir, name))
		cmd.Dir = root
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("build %s: %w\n%s", name, err, output)
		}
	}
	return nil
}

func moduleRoot() (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the module: %w", err)
	}
	return filepath.Dir(strings.TrimSpace(string(goMod))), nil
}
