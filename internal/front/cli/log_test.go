package cli

import (
	"bytes"
	"errors"
	"strings"
	"testing"
)

func TestConsoleLogKeepsTextAsText(t *testing.T) {
	t.Parallel()
	var out bytes.Buffer
	log, err := (&LogFlags{level: "INFO", format: "console"}).Logger(&out)
	if err != nil {
		t.Fatal(err)
	}
	const hostile = "a\x1b[2J\nb\u202e"
	log.Debug().Msg("below the level")
	log.Info().Str("id", hostile).Strs("nodes", []string{hostile}).Err(errors.New(hostile)).Msg(hostile)
	if line := strings.TrimSuffix(out.String(), "\n"); strings.ContainsFunc(line, Unprintable) || !strings.Contains(line, "INF") {
		t.Errorf("logged %q", line)
	}
}
