package kinds

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/scaler/scaler/test/rigs/proctest"
)

const (
	pasted = "3f9a1c0b7e5d4f2a8c6b1e0d9f7a5c3b2e4d6f80"
	good   = `x-ci: &ci {group: ci, tokenFile: token}
connectors:
  forge: {<<: *ci, kind: gitea, url: "http://127.0.0.1:1", scope: orgs/acme, labels: [vm], max: 50, webhookSecretFile: hook}
  hub:   {<<: *ci, kind: github, url: "http://127.0.0.1:1/acme", scaleSet: vm, max: 100}
  slurm: {kind: slurm, group: [ci, gpu]}
`
)

func load(t *testing.T, text string) (*Set, error) {
	dir := t.TempDir()
	for name, content := range map[string]string{"connectors.yaml": text, "token": "t\n", "hook": "s\n", "empty": "\n"} {
		proctest.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return Load(filepath.Join(dir, "connectors.yaml"), "scale", zerolog.Nop())
}

func TestAFileAsPeopleTypeItReads(t *testing.T) {
	set, err := load(t, "\ufeff---\n"+strings.NewReplacer("\n", "\r\n", "tokenFile", "tokenfile", "gitea", "Gitea", "[vm]", "vm, IdleTimeout: 1d").Replace(good))
	proctest.Must(t, err)
	if forge := set.members[0]; len(set.members) != 3 || forge.Kind != "gitea" || forge.IdleTimeout != 24*time.Hour || forge.Poll != 2*time.Second {
		t.Errorf("%+v", forge.Settings)
	}
}

func TestEachMistakeIsNamed(t *testing.T) {
	for _, c := range [][3]string{
		{good, "", "it is empty"},
		{good, "connectors:", "has no connectors"},
		{good, good + "---\n" + good, "a second YAML document"},
		{good, "connectors: &a {b: {<<: *a}}", "contains itself"},
		{"slurm: {", "hub: {", `"hub" already defined`},
		{"labels:", "lables:", `line 3: unknown key "lables"; did you mean "labels"?`},
		{"tokenFile: token", "token: " + pasted, `unknown key "token"`},
		{"tokenFile: token", pasted, "unknown key (name withheld"},
		{"tokenFile: token", "tokenFile: " + pasted, "forge: tokenFile: open"},
		{"tokenFile: token", "tokenFile: empty", "is empty"},
		{"File: hook", "File: none.txt", "forge: webhookSecretFile:"},
		{"kind: gitea", "kind: gitlab", "forge: kind must be"},
		{"scaleSet: vm", "scaleSet: vm, scope: user", "hub: scope is no key of the kind github"},
		{"orgs/acme", "acme", "forge: scope must be"},
		{"orgs/acme", "orgs/..", "forge: scope must be"},
		{`"http://127.0.0.1:1"`, "git.example.com", "forge: url must be"},
		{`"http://127.0.0.1:1"`, `"https://me:` + pasted + `@git.example.com"`, "forge: url must be"},
		{"[vm]", `"vm,linux"`, "forge: labels must"},
		{", max: 50", "", "forge: max is required"},
		{"max: 50", "max: 50, poll: 2", `line 3: poll: "2": it is not a duration`},
		{"max: 50", "max: 50, poll: 1ms", "at least 100ms"},
		{"gpu]", "gpu], mungeKeyFile: none.key", "slurm: mungeKeyFile:"},
		{"{group: ci,", "{group: [ci, gpu],", "forge: group is required: the one"},
		{"slurm, group: [ci, gpu]", "slurm", "slurm: group is required"},
		{"forge:", "my forge:", "use only letters"},
		{"slurm: {kind: slurm,", `twin: {<<: *ci, kind: github, url: "http://127.0.0.1:1/acme/", scaleSet: vm, max: 1,`, "twin: scaleSet: hub has the same"},
	} {
		if _, err := load(t, strings.Replace(good, c[0], c[1], 1)); err == nil || !strings.Contains(err.Error(), c[2]) || strings.Contains(err.Error(), pasted) {
			t.Errorf("with %q: %v; want %q", c[1], err, c[2])
		}
	}
}

func TestOnlyASignedWebhookIsTakenAndTheSecretRotates(t *testing.T) {
	set, err := load(t, good)
	proctest.Must(t, err)
	set.Attach(nil)
	send := func(name, secret, body string) bool {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write([]byte("{}"))
		request := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
		request.Header.Set("X-Gitea-Signature", fmt.Sprintf("%x", mac.Sum(nil)))
		return set.Webhook(name, request)
	}
	if !send("forge", "s", "{}") || send("forge", "s", "{ }") || send("forge", "", "{}") || send("hub", "", "{}") || send("other", "s", "{}") {
		t.Error("the wrong webhooks are taken")
	}
	proctest.Must(t, os.WriteFile(string(set.members[0].webhookSecret), []byte("new"), 0o600))
	if send("forge", "s", "{}") || !send("forge", "new", "{}") {
		t.Error("the old secret stands")
	}
}
