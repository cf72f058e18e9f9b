//go:build integration

// Package alerts tests the alert rules and the dashboard's queries with Prometheus's own tool.
package alerts

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/scaler/scaler/test/rigs/proctest"
)

const (
	rulesFile = "../../../deploy/helm/scaler/files/alerts.yaml"
	casesFile = "testdata/cases.yaml"
)

func promtool(t *testing.T, args ...string) {
	t.Helper()
	proctest.Run(t, 0, proctest.Command{Path: proctest.Tool(t, "promtool"), Args: args})
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	proctest.Must(t, err)
	return data
}

func TestRulesFireWhenTheyShould(t *testing.T) {
	promtool(t, "check", "rules", "--lint-fatal", rulesFile)
	promtool(t, "test", "rules", casesFile)

	cases := string(read(t, casesFile))
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllSubmatch(read(t, rulesFile), -1) {
		if !strings.Contains(cases, `alertname="`+string(alert[1])+`"`) {
			t.Errorf("no case fires %s", alert[1])
		}
	}
}

func TestDashboardQueriesParse(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	proctest.Must(t, json.Unmarshal(read(t, "../../../deploy/grafana/scaler.json"), &dashboard))
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			rules += "  - record: panel\n    expr: |\n      " + strings.ReplaceAll(target.Expr, "$__rate_interval", "5m") + "\n"
		}
	}
	if !strings.Contains(rules, "scaler_") {
		t.Fatal("the dashboard has no queries")
	}
	path := filepath.Join(t.TempDir(), "rules.yaml")
	proctest.Must(t, os.WriteFile(path, []byte(rules), 0o600))
	promtool(t, "check", "rules", "--lint=none", path)
}
