//go:build integration

package agent

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/equinixmetal"
	"github.com/scaler/scaler/pkg/providers/kit"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

func TestCloudInit(t *testing.T) {
	const smallestLimit = 16_000
	text := read(folder + "/cloud-init.yaml")
	if faults := equinixmetal.Driver().CheckSpec(simkit.Values(map[string]string{"cloudInit": text})); len(faults) > 0 {
		t.Errorf("as a template for Equinix Metal: %v", faults)
	}
	filled, err := kit.FillUserData(text, &providers.CheckIn{URL: "https://scaler.invalid", Tokens: []string{token}}, "ci", "ci-0", 0, smallestLimit)
	proctest.Must(t, err)
	if !strings.HasPrefix(filled, "#cloud-config\n") || strings.Contains(filled, "{{") {
		t.Error("it must begin with #cloud-config, and have no placeholder left")
	}
	type file struct{ Path, Permissions, Content string }
	var config struct {
		Files []file `yaml:"write_files"`
	}
	proctest.Must(t, yaml.Unmarshal([]byte(filled), &config))
	files := map[string]file{}
	for _, f := range config.Files {
		files[filepath.Base(f.Path)] = f
	}

	if files["scaler-agent.sh"].Content != read(script) {
		t.Error("the script in cloud-init.yaml differs from scaler-agent.sh: paste it in again")
	}
	env := files["scaler-agent.env"]
	if env.Permissions != "0600" || !strings.HasPrefix(env.Content, "SCALER_NODE_URL=https://scaler.invalid\nSCALER_NODE_TOKEN="+token+"\n") {
		t.Errorf("the agent's variables: %+v", env)
	}
	unit := filepath.Join(t.TempDir(), "scaler-agent.service")
	proctest.Must(t, os.WriteFile(unit, []byte(files["scaler-agent.service"].Content), 0o644))
	verify := proctest.Run(t, 0, proctest.Command{Path: proctest.Tool(t, "systemd-analyze"), Args: []string{"verify", "--man=no", unit}})
	if output := verify.Stdout() + verify.Stderr(); strings.Contains(output, "scaler-agent") {
		t.Error(output)
	}
}
