//go:build integration

package release

import (
	"strings"
	"testing"

	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestWorkflow(t *testing.T) {
	const workflow = "../../../.github/workflows/ci.yml"
	run(t, "", proctest.Tool(t, "actionlint"), workflow)
	if !strings.Contains(string(read(t, workflow)), "run: .ci/run\n") {
		t.Error("the workflow does not run .ci/run")
	}
}
