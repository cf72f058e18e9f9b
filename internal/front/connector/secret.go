package connector

import (
	"fmt"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/scaler/scaler/internal/base/userfile"
)

// SecretFile is the path of a credential. It is read at each use, so a new one needs no restart.
type SecretFile string

// Read returns the file's text without the space around it.
func (f SecretFile) Read() (string, error) {
	data, err := userfile.Read(string(f), userfile.MaxCredentialMiB)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	text := strings.TrimSpace(string(data))
	if err == nil && text == "" {
		err = fmt.Errorf("%s is empty", f)
	}
	return text, err
}

// Token is Read for a credential that goes in a header.
func (f SecretFile) Token() (string, error) {
	token, err := f.Read()
	if err == nil && strings.ContainsFunc(token, func(c rune) bool { return c <= ' ' || c > '~' }) {
		return "", fmt.Errorf("%s must hold the token and nothing else", f)
	}
	return token, err
}
