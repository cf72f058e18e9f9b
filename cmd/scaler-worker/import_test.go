package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestImportWritesWhatCheckAccepts(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	template := filepath.Join(dir, "pool1.tmpl")
	args := []string{"import", "--cloud-provider=packet", "--nodes=0:10:pool1", "--nodes=1:3:big", "--cluster-name=prod",
		"--cloud-config=../../internal/config/caimport/testdata/metal.ini", "--cloud-init-dir=" + dir}
	code, output := execute(t.Context(), nil, append(args, "--cluster-name= prod")...)
	expect(t, code, 2, output, "clusterName: begins or ends with white space")
	if _, err := os.Stat(template); err == nil {
		t.Error("a failed import left its file behind")
	}
	for range 2 {
		code, output := execute(t.Context(), nil, args...)
		expect(t, code, 0, output, "is in "+template)
		_, text, _ := strings.Cut(output, "\n")
		code, output = execute(t.Context(), nil, "check", "--config", write(t, text))
		expect(t, code, 0, output, "1 account, 2 groups")
	}
	if info, err := os.Stat(template); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the template: %v, %v", info, err)
	}

	if err := os.WriteFile(template, []byte("edited"), 0o600); err != nil {
		t.Fatal(err)
	}
	code, output = execute(t.Context(), nil, args...)
	expect(t, code, 1, output, "exists and differs")
	code, output = execute(t.Context(), nil, append(args, "--nodes=5:1:other")...)
	expect(t, code, 2, output, "max is less than min")
}

func TestImportTakesADeploymentsWholeCommand(t *testing.T) {
	t.Parallel()
	want := []string{"autoScalingGroup: workers", "autoScalingGroup: gpu", "region: eu-west-1", "# Not used: --v\n", "--expander", "--logtostderr"}
	for _, line := range []string{
		"./cluster-autoscaler --v=4 --cloud-provider=aws --expander=hunter2 --logtostderr --nodes=1:10:workers --nodes=0:2:gpu",
		"-- /cluster-autoscaler --v 4 --cloud_provider aws --logtostderr --nodes 1:10:workers --expander hunter2 --nodes 0:2:gpu",
		"- cluster-autoscaler - -v=4 - -cloud-provider=aws - --nodes=1:10:workers - --nodes=0:2:gpu - --expander=hunter2 - -logtostderr",
		"-v 4 --expendable-pods-priority-cutoff -10 --cloud-provider=aws --nodes=1:10:workers --nodes=0:2:gpu --expander=hunter2 --logtostderr",
	} {
		code, output := execute(t.Context(), nil, append([]string{"import", "--region=eu-west-1"}, strings.Fields(line)...)...)
		for _, phrase := range want {
			if code != 0 || !strings.Contains(output, phrase) || strings.Contains(output, "hunter2") || strings.Contains(output, "-10") {
				t.Errorf("%s: exit code %d; want %q and no value of an unused flag:\n%s", line, code, phrase, output)
			}
		}
	}
	for line, phrase := range map[string]string{
		"--cloud-provider=aws --node-group-auto-discovery=asg:tag=enabled": "cannot follow --node-group-auto-discovery",
		"--cloud-provider=aws --nodes 0:1:a 0:1:b":                         `"0:1:b" follows no flag`,
		"--cloud-provider=aws --nodes=0:1:$(ASG_NAME)":                     "Kubernetes fills in",
		"--cloud-provider=aws --nodes":                                     "needs an argument",
		"--v=4 --nodes=0:1:a":                                              "--cloud-provider",
	} {
		code, output := execute(t.Context(), nil, append([]string{"import"}, strings.Fields(line)...)...)
		expect(t, code, 2, output, phrase)
	}
	for _, help := range []string{"-h", "--help"} {
		code, output := execute(t.Context(), nil, "import", "--v=4", help)
		expect(t, code, 0, output, "Usage:", "--cloud-init-dir")
	}
	code, output := execute(t.Context(), nil, "__complete", "import", "--cloud-provider", "")
	expect(t, code, 0, output, "hetzner")
}
