package kit

import (
	"cmp"
	"io"
	"os"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/scaler/scaler/internal/base/userfile"
	"github.com/scaler/scaler/pkg/providers"
)

const maxSecretBytes = 64 << 10

// Secret says where an account keeps a credential: in the variable Env, or in File, which wins.
type Secret struct {
	Env, File string
}

// SecretFields are the keys <name>Env and <name>File. Help names the credential: "the API token", for example.
func SecretFields(name, help string) []providers.Field {
	return []providers.Field{
		{Name: name + "Env", Type: providers.String, Help: "the environment variable that holds " + help},
		{Name: name + "File", Type: providers.Path, Help: "the file that holds " + help},
	}
}

// Read returns the credential as it is now: call it at each use, and rotation works. If the account names no place,
// the first of defaultVars that is set counts. If it names one there is no falling back, which could reach another
// account's machines. Errors are of kind Auth.
func (s Secret) Read(defaultVars ...string) (string, error) {
	if s.File != "" {
		return readSecretFile(s.File)
	}
	names := defaultVars
	if s.Env != "" {
		names = []string{s.Env}
	}
	for _, name := range names {
		if value := Env(name); value != "" {
			return oneLine(value, name)
		}
	}
	if s.Env != "" && !userfile.Plain(s.Env) {
		return "", providers.Errorf(providers.Auth, "no credential: a variable that the account names is not set; "+
			"its name is withheld, as it looks like the credential itself")
	}
	return "", providers.Errorf(providers.Auth, "no credential: set %s", cmp.Or(strings.Join(names, " or "), "its variable or file in the account"))
}

// Env returns the value of the first of the environment variables that has one, without white space around it.
func Env(names ...string) string {
	for _, name := range names {
		if value := trim(os.Getenv(name)); value != "" {
			return value
		}
	}
	return ""
}

func readSecretFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", providers.Errorf(providers.Auth, "no credential: %w", userfile.Discreet(err))
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, textunicode.BOMOverride(transform.Nop)), maxSecretBytes+1))
	value := trim(string(text))
	switch {
	case err != nil:
		return "", providers.Errorf(providers.Auth, "no credential: %w", err)
	case len(text) > maxSecretBytes:
		return "", providers.Errorf(providers.Auth, "no credential: %s is larger than %d KiB", path, maxSecretBytes>>10)
	case value == "":
		return "", providers.Errorf(providers.Auth, "no credential: %s is empty", path)
	}
	return oneLine(value, path)
}

func trim(text string) string {
	return strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF"))
}

// oneLine refuses what no header can carry, which would otherwise look like a failure of the network.
func oneLine(value, place string) (string, error) {
	if strings.ContainsFunc(value, unicode.IsControl) {
		return "", providers.Errorf(providers.Auth, "the credential in %s has a line break or control character inside it", place)
	}
	return value, nil
}
