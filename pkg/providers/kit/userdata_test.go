package kit_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

func TestFillUserData(t *testing.T) {
	const text = "{{scaler.token}} {{ scaler.url }} {{scaler.name\t}} {{scaler.group}} {{scaler.other}} {{ v1.region }}"
	const want = "second https://scaler.invalid/$1 {{scaler.token}} ci {{scaler.other}} {{ v1.region }}"
	checkIn := &providers.CheckIn{URL: "https://scaler.invalid/$1", Tokens: []string{"first", "second"}}
	if got, err := kit.FillUserData(text, checkIn, "ci", "{{scaler.token}}", 1, len(want)); got != want || err != nil {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
	_, err := kit.FillUserData(text, checkIn, "ci", "{{scaler.token}}", 1, len(want)-2)
	if !kit.IsKind(err, providers.Permanent) || !strings.Contains(err.Error(), "by 2 bytes") {
		t.Errorf("past the limit: got %v", err)
	}
	if got, err := kit.FillUserData(text, nil, "ci", "name", 1, 1); got != text || err != nil {
		t.Errorf("without check-in: got %q and %v", got, err)
	}
}

func TestUsesToken(t *testing.T) {
	file := filepath.Join(t.TempDir(), "user-data")
	if err := os.WriteFile(file, []byte("{{ scaler.token }}"), 0o600); err != nil {
		t.Fatal(err)
	}
	fields := []providers.Field{
		{Name: "text", Type: providers.String, UserData: true}, {Name: "file", Type: providers.Path, UserData: true}, {Name: "image", Type: providers.String},
	}
	for _, c := range []struct {
		field, value string
		uses, known  bool
	}{
		{"text", "{{scaler.url}} {{scaler.token}}", true, true},
		{"text", "{{scaler.url}}", false, true},
		{"image", "{{scaler.token}}", false, true},
		{"file", file, true, true},
		{"file", file + ".missing", false, false},
	} {
		value, _ := json.Marshal(c.value)
		if uses, known := kit.UsesToken(fields, providers.Values{c.field: value}); uses != c.uses || known != c.known {
			t.Errorf("%+v: got %t, %t", c, uses, known)
		}
	}
	if _, known := kit.UsesToken(fields[2:], nil); known {
		t.Error("it is known of a provider that marks no field")
	}
}
