// Package guides runs the commands of docs/guides as they stand, and checks the node files between them.
package guides

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestMain(m *testing.M) { proctest.Main(m) }

const endOfBlock = "-- end of block --"

var shellBlock = regexp.MustCompile("(?s)\n```sh\n(.*?)\n```\n")

// guide is one shell, working through a page's blocks.
type guide struct {
	t      *testing.T
	dir    string
	blocks []string
	input  io.Writer
	output *bufio.Scanner
}

func open(t *testing.T, page string, env ...string) *guide {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "..", "docs", "guides", page))
	proctest.Must(t, err)
	g := &guide{t: t, dir: t.TempDir()}
	for _, match := range shellBlock.FindAllStringSubmatch(string(text), -1) {
		g.blocks = append(g.blocks, match[1])
	}

	shell := exec.Command("sh", "-e")
	shell.Dir, shell.SysProcAttr = g.dir, &syscall.SysProcAttr{Setpgid: true}
	shell.Env = append(env, "PATH="+filepath.Dir(proctest.Program(t, "scaler-worker"))+":"+os.Getenv("PATH"))
	g.input, err = shell.StdinPipe()
	proctest.Must(t, err)
	output, err := shell.StdoutPipe()
	proctest.Must(t, err)
	shell.Stderr, g.output = shell.Stdout, bufio.NewScanner(output)
	proctest.Must(t, shell.Start())

	killAll := func() { _ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	stuck := time.AfterFunc(3*time.Minute, killAll)
	t.Cleanup(func() {
		stuck.Stop()
		killAll()
		_ = shell.Wait()
		if !t.Failed() && len(g.blocks) > 0 {
			t.Errorf("%d blocks of %s were not run", len(g.blocks), page)
		}
	})
	// The workers hold the pipe open, so a shell that fails must take them along.
	_, err = fmt.Fprintln(g.input, "trap 'kill -9 0' EXIT")
	proctest.Must(t, err)
	return g
}

// next runs the next block, and checks that it prints each of the texts.
func (g *guide) next(texts ...string) string {
	g.t.Helper()
	block := g.blocks[0]
	g.blocks = g.blocks[1:]
	return g.run(block, texts...)
}

func (g *guide) run(block string, texts ...string) string {
	g.t.Helper()
	_, err := fmt.Fprintf(g.input, "{\n%s\n} </dev/null\necho '%s'\n", block, endOfBlock)
	proctest.Must(g.t, err)

	var printed strings.Builder
	for g.output.Scan() && g.output.Text() != endOfBlock {
		printed.WriteString(g.output.Text() + "\n")
	}
	if g.output.Text() != endOfBlock {
		g.t.Fatalf("this block failed:\n%s\nIt printed:\n%s", block, &printed)
	}
	for _, text := range texts {
		if !strings.Contains(printed.String(), text) {
			g.t.Fatalf("this block did not print %q:\n%s\nIt printed:\n%s", text, block, &printed)
		}
	}
	return printed.String()
}

func (g *guide) nodeFiles(group string) []string {
	files, err := filepath.Glob(filepath.Join(g.dir, "nodes", group, "*.json"))
	proctest.Must(g.t, err)
	return files
}

func (g *guide) expectNodes(group string, want int) {
	g.t.Helper()
	if got := len(g.nodeFiles(group)); got != want {
		g.t.Fatalf("%s has %d nodes, want %d", group, got, want)
	}
}

func (g *guide) read(path string, into any) {
	g.t.Helper()
	data, err := os.ReadFile(path)
	proctest.Must(g.t, err)
	proctest.Must(g.t, json.Unmarshal(data, into))
}
