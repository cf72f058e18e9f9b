package agent

import (
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestEveryRunnerFitsInOneFileAndIsInstalledBeforeTheAgentStarts(t *testing.T) {
	const smallestLimit = 16_000
	text, err := CloudInit(append(Kinds(), "gitea"))
	proctest.Must(t, err)
	text, err = kit.FillUserData(text, &providers.CheckIn{URL: "https://scaler.invalid", Tokens: []string{"ci.0123"}}, "ci", "ci-0", 0, smallestLimit)
	proctest.Must(t, err)
	var config struct {
		Files    []struct{ Path, Content string } `yaml:"write_files"`
		Commands []string                         `yaml:"runcmd"`
	}
	proctest.Must(t, yaml.Unmarshal([]byte(text), &config))
	written := map[string]string{}
	for _, file := range config.Files {
		written[strings.TrimPrefix(file.Path, "/usr/local/lib/scaler/")] = file.Content
	}
	if written["scaler-runner.sh"] != read("scaler-runner.sh") || !strings.Contains(written["/etc/scaler-agent.env"], "\nSCALER_JOB=/usr/local/lib/scaler/scaler-runner.sh\n") {
		t.Errorf("the agent has not got its job:\n%s", text)
	}
	for i, kind := range []string{"gitea", "github", "slurm"} {
		if script := "runners/" + kind + ".sh"; written[script] != read(script) || !strings.Contains(config.Commands[i], script+" install") {
			t.Errorf("%s is not written whole, or not installed: %q", kind, config.Commands)
		}
	}
	if !slices.ContainsFunc(config.Commands[3:], func(command string) bool { return strings.Contains(command, "scaler-agent.service") }) || strings.Contains(text, "{{") {
		t.Errorf("the agent does not start, or a placeholder is left: %q", config.Commands)
	}
	if _, err := CloudInit([]string{"../cloud-init"}); err == nil || !strings.Contains(err.Error(), "gitea, github, slurm") {
		t.Error(err)
	}
}
