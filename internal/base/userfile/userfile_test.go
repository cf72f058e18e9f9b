package userfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyWhatMayBeACredentialIsWithheld(t *testing.T) {
	dir := t.TempDir() + "/"
	for name, shown := range map[string]bool{
		"token": true, "secrets/k8s/hcloud-token": true, "~/Team_B.creds": true, "$HOME/tls.key": true,
		"dummyKeyId0123456789abcd": false, "DUMMYKEYID0123456789": false, "dUmmy/K7Dummy/bPxDummyKEY": false, "hunter2": false,
		"abcdef.0123456789abcdef": false, "07401b": false, "web: token": false, "-----BEGIN KEY-----\nabc": false,
		strings.Repeat("a", 32): false, strings.Repeat("a/", 5000): false,
	} {
		_, err := Read(dir+name, 1)
		if strings.Contains(err.Error(), name) != shown || strings.Contains(err.Error(), Withheld) == shown {
			t.Errorf("%.40q: %.200v", name, err)
		}
	}
	if got := Shown(dir + "K7Dummy/a"); got != dir+Withheld {
		t.Errorf("the folder that exists is not named: %s", got)
	}
	if got := Shown("swordfish"); got != Withheld {
		t.Errorf("a bare word is shown: %s", got)
	}
}

func TestAFileOverTheLimitIsNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "K7Dummy")
	if err := os.WriteFile(path, make([]byte, 1<<20+1), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(path, 1); err == nil || err.Error() != path+" is larger than 1 MiB" {
		t.Error(err)
	}
	if data, err := Read(path, 2); err != nil || len(data) != 1<<20+1 {
		t.Error(len(data), err)
	}
}
