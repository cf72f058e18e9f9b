// Package guidetest runs the commands of a guide as they stand, so that a test can check the node files between them.
package guidetest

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

const endOfBlock = "-- end of block --"

var shellBlock = regexp.MustCompile("(?s)\n```sh\n(.*?)\n```\n")

// Guide is one shell, working through a page's blocks.
type Guide struct {
	// Dir is the shell's working folder.
	Dir string
	// Blocks are those that have yet to run.
	Blocks []string

	t      *testing.T
	pid    int
	input  io.Writer
	output *bufio.Scanner
}

// Open starts a shell that has the programs on its PATH, and no other variable but those given.
func Open(t *testing.T, page string, env ...string) *Guide {
	t.Helper()
	text, err := os.ReadFile(page)
	proctest.Must(t, err)
	g := &Guide{t: t, Dir: t.TempDir()}
	for _, match := range shellBlock.FindAllStringSubmatch(string(text), -1) {
		g.Blocks = append(g.Blocks, match[1])
	}

	shell := exec.Command("sh", "-e")
	shell.Dir, shell.SysProcAttr = g.Dir, &syscall.SysProcAttr{Setpgid: true}
	shell.Env = append(env, "PATH="+filepath.Dir(proctest.Program(t, "scaler-worker"))+":"+os.Getenv("PATH"))
	g.input, err = shell.StdinPipe()
	proctest.Must(t, err)
	output, err := shell.StdoutPipe()
	proctest.Must(t, err)
	shell.Stderr, g.output = shell.Stdout, bufio.NewScanner(output)
	proctest.Must(t, shell.Start())

	g.pid = shell.Process.Pid
	stuck := time.AfterFunc(3*time.Minute, g.Kill)
	t.Cleanup(func() {
		stuck.Stop()
		g.Kill()
		_ = shell.Wait()
		if !t.Failed() && len(g.Blocks) > 0 {
			t.Errorf("%d blocks of %s were not run", len(g.Blocks), page)
		}
	})
	// The workers hold the pipe open, so a shell that fails must take them along.
	_, err = fmt.Fprintln(g.input, "trap 'kill -9 0' EXIT")
	proctest.Must(t, err)
	return g
}

// Kill ends the shell and its process group, as the end of the test does.
func (g *Guide) Kill() { _ = syscall.Kill(-g.pid, syscall.SIGKILL) }

// Next runs the next block, and checks that it prints each of the texts.
func (g *Guide) Next(texts ...string) string {
	g.t.Helper()
	block := g.Blocks[0]
	g.Blocks = g.Blocks[1:]
	return g.Run(block, texts...)
}

// Run is Next for commands that are not on the page.
func (g *Guide) Run(block string, texts ...string) string {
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

// NodeFiles returns the paths of a group's node files.
func (g *Guide) NodeFiles(group string) []string {
	files, err := filepath.Glob(filepath.Join(g.Dir, "nodes", group, "*.json"))
	proctest.Must(g.t, err)
	return files
}

// ExpectNodes fails the test unless the group has so many node files.
func (g *Guide) ExpectNodes(group string, want int) {
	g.t.Helper()
	if got := len(g.NodeFiles(group)); got != want {
		g.t.Fatalf("%s has %d nodes, want %d", group, got, want)
	}
}

// Read decodes a JSON file.
func (g *Guide) Read(path string, into any) {
	g.t.Helper()
	data, err := os.ReadFile(path)
	proctest.Must(g.t, err)
	proctest.Must(g.t, json.Unmarshal(data, into))
}
