package observe

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

var (
	// These read as much PromQL as the queries use. A word that they do not know counts as a metric, and so fails.
	selectors  = regexp.MustCompile(`([a-z_]+)\{([^}]*)\}`)
	matchers   = regexp.MustCompile(`([a-z_]+)(?:=~|!~|!=|=)"[^"]*"`)
	groupings  = regexp.MustCompile(`\b(?:by|on) \(([^)]*)\)`)
	notMetrics = regexp.MustCompile(`\{[^}]*\}|\[[^]]*\]|\b(?:by|on) \([^)]*\)|[a-z_]+\(|\b(?:sum|max|count|and|unless)\b|, [a-z]+\)$`)
	words      = regexp.MustCompile(`[a-zA-Z_]\w*`)
	// targetLabels are those that Prometheus adds.
	targetLabels = []string{"job", "namespace", "instance"}
)

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile("../../" + path)
	must(t, err)
	return data
}

func dashboardQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must(t, json.Unmarshal(readFile(t, "deploy/grafana/scaler.json"), &dashboard))
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, variable.Query)
		}
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	return queries
}

type rule struct{ Alert, Expr string }

func alertRules(t *testing.T) (rules []rule) {
	var file struct{ Groups []struct{ Rules []rule } }
	must(t, yaml.Unmarshal(readFile(t, "deploy/helm/scaler/files/alerts.yaml"), &file))
	for _, group := range file.Groups {
		rules = append(rules, group.Rules...)
	}
	return rules
}

// exportedLabels maps each metric of a worker that has done some work to the labels that it has.
func exportedLabels(r *rig) map[string][]string {
	p := startProcess(r.T, r.TempDir(), localConfig, nil, "--nats-url", r.url)
	r.completes("web", setOne)
	// A turn is measured only after its results are handed out.
	var got samples
	eventually(r, "the streams and the node to be measured", func() bool {
		got = p.scrape()
		return got.mentions(`limit="account"`) && got.mentions(used("node_seconds", "(base)"))
	})
	exported := map[string][]string{}
	for series := range got {
		name, labels, _ := strings.Cut(series, "{")
		exported[name] = slices.Clone(targetLabels)
		for _, label := range matchers.FindAllStringSubmatch(labels, -1) {
			exported[name] = append(exported[name], label[1])
		}
	}
	return exported
}

func TestQueriesAndDocsNameWhatAWorkerExports(t *testing.T) {
	exported := exportedLabels(newRig(t))
	queries, rules := dashboardQueries(t), alertRules(t)
	if len(queries) == 0 || len(rules) == 0 {
		t.Fatalf("found %d queries and %d rules", len(queries), len(rules))
	}
	docs := string(readFile(t, "docs/monitoring.md"))
	for _, rule := range rules {
		queries = append(queries, rule.Expr)
		if !strings.Contains(docs, "`"+rule.Alert+"`") {
			t.Errorf("the docs do not say what to do about %s", rule.Alert)
		}
	}
	for name := range exported {
		family := strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(name, "_bucket"), "_sum"), "_count")
		if strings.HasPrefix(name, "scaler_") && !strings.Contains(docs, "`"+family+"`") {
			t.Errorf("the docs lack %s", family)
		}
	}

	for _, query := range queries {
		names := words.FindAllString(notMetrics.ReplaceAllString(query, " "), -1)
		if len(names) == 0 {
			t.Errorf("%s names no metric", query)
		}
		for _, name := range names {
			if exported[name] == nil {
				t.Errorf("no worker exports %s, in %s", name, query)
			}
			for _, grouping := range groupings.FindAllStringSubmatch(query, -1) {
				for _, label := range words.FindAllString(grouping[1], -1) {
					if !slices.Contains(exported[name], label) {
						t.Errorf("%s has no label %s, in %s", name, label, query)
					}
				}
			}
		}
		for _, selector := range selectors.FindAllStringSubmatch(query, -1) {
			for _, matcher := range matchers.FindAllStringSubmatch(selector[2], -1) {
				if !slices.Contains(exported[selector[1]], matcher[1]) {
					t.Errorf("%s has no label %s, in %s", selector[1], matcher[1], query)
				}
			}
		}
	}
}
