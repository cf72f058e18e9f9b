// Package agent has what runs on a machine, and makes cloud-init files of it.
package agent

import (
	"embed"
	"fmt"
	"path"
	"slices"
	"strings"
)

//go:embed cloud-init.yaml scaler-runner.sh runners/*.sh
var files embed.FS

// Kinds names the runners.
func Kinds() (kinds []string) {
	scripts, _ := files.ReadDir("runners")
	for _, script := range scripts {
		kinds = append(kinds, strings.TrimSuffix(script.Name(), ".sh"))
	}
	return kinds
}

// CloudInit returns cloud-init.yaml with the runners of some kinds. It edits the text, so that the comments stay.
func CloudInit(kinds []string) (string, error) {
	const folder = "/usr/local/lib/scaler/"
	plain := read("cloud-init.yaml")
	if len(kinds) == 0 {
		return plain, nil
	}
	written, installs := []string{"scaler-runner.sh"}, ""
	for _, kind := range slices.Compact(slices.Sorted(slices.Values(kinds))) {
		if !slices.Contains(Kinds(), kind) {
			return "", fmt.Errorf("there is no runner for %q; the kinds are %s", kind, strings.Join(Kinds(), ", "))
		}
		written = append(written, path.Join("runners", kind+".sh"))
		// The commands are one script. If it ends here the machine never checks in, and is replaced.
		installs += fmt.Sprintf("  - sh %srunners/%s.sh install || exit\n", folder, kind)
	}
	var entries string
	for _, name := range written {
		content := strings.ReplaceAll("\n"+strings.TrimSpace(read(name)), "\n", "\n      ")
		entries += fmt.Sprintf("  - path: %s%s\n    permissions: \"0755\"\n    content: |%s\n\n", folder, name, strings.ReplaceAll(content, "      \n", "\n"))
	}
	return strings.NewReplacer(
		"SCALER_JOB=\n", "SCALER_JOB="+folder+"scaler-runner.sh\n",
		"runcmd:\n", entries+"runcmd:\n"+installs,
	).Replace(plain), nil
}

func read(name string) string {
	content, _ := files.ReadFile(name) // it is embedded
	return string(content)
}
