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
		"--cloud-config=../../internal/caimport/testdata/metal.ini", "--cloud-init-dir=" + dir}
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
