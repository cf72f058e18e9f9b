package kit

import (
	"errors"
	"io"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/scaler/scaler/pkg/providers"
)

var userDataText = regexp.MustCompile(`(?i)user[ _]?data`)

// ReadUserData returns the text of file, or without one the inline text, with no byte-order mark and with LF for
// CRLF, as a script would not run otherwise. It reports whether that text fits in limit bytes. Its error leaves out
// the path, which may be the user data under the wrong key.
func ReadUserData(inline, file string, limit int) (text string, fits bool, err error) {
	defer func() {
		if located, ok := errors.AsType[*os.PathError](err); ok {
			err = located.Err
		}
		if err != nil {
			err = providers.Errorf(providers.Permanent, "cannot read the cloud-init file: %w", err)
		}
	}()
	var source io.Reader = strings.NewReader(inline)
	if file != "" {
		opened, err := os.Open(file)
		if err != nil {
			return "", false, err
		}
		defer opened.Close()
		source = opened
	}
	// Line ends can halve the length at most.
	read, err := io.ReadAll(io.LimitReader(transform.NewReader(source, unicode.BOMOverride(transform.Nop)), int64(2*limit+1)))
	text = strings.ReplaceAll(string(read), "\r\n", "\n")
	return text, len(text) <= limit, err
}

// WithoutUserData withholds an API's message if it is about user data, which it may quote cut or escaped past recognition.
func WithoutUserData(message string) string {
	if userDataText.MatchString(message) {
		return "the API objects to the user data, in words that may quote it and are withheld"
	}
	return message
}
