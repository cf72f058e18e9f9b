package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSlurmTakesAllFromItsFile(t *testing.T) {
	t.Parallel()
	sh, dir := start(t), t.TempDir()
	scontrol, _ := filepath.Abs("../../internal/front/connector/slurm/testdata/scontrol")
	for file, text := range map[string]string{
		"slurm.yaml": fmt.Sprintf("{nats: {url: %q}, scontrol: %q, slurmConf: slurm.conf, log: slurm.log, nodes: {c1: demo}}", sh.url, scontrol),
		"config":     "ResumeTimeout = 60 sec\n",
		"nodes":      "NodeName=c1 State=IDLE+CLOUD+POWERING_UP\nNodeName=c2 State=IDLE+CLOUD+POWERING_UP\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	sh.url = "not:a:url"
	for _, call := range []struct {
		args, want string
		code       int
	}{
		{"resume c1", "giving Slurm the machine", 0},
		{"resume c2", "maps it to no group", exitFailed},
		{"fail c[2-1]", "backwards", exitUsage},
		{"check", "[c2]: cloud nodes of no group", exitUsage},
	} {
		var out bytes.Buffer
		code := sh.execute(t.Context(), &out, &out, append(strings.Fields("slurm "+call.args), "--config", filepath.Join(dir, "slurm.yaml"))...)
		if log, _ := os.ReadFile(filepath.Join(dir, "slurm.log")); code != call.code || !strings.Contains(string(log), call.want) {
			t.Errorf("%s: exit %d, printed %s, logged %s; want %d and %q", call.args, code, &out, log, call.code, call.want)
		}
	}
}
