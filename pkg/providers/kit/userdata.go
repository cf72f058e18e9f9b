package kit

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/scaler/scaler/pkg/providers"
)

// maxUserData is more than any cloud takes.
const maxUserData = 1 << 20

var (
	userDataText = regexp.MustCompile(`(?i)user[ _]?data`)
	placeholder  = regexp.MustCompile(`\{\{[ \t]*scaler\.(token|url|name|group)[ \t]*\}\}`)
)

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

// FillUserData returns the user data of the machine that has this name and slot: text with {{scaler.token}},
// {{scaler.url}}, {{scaler.name}} and {{scaler.group}} filled in. It fails if that outgrows limit bytes.
// Without a checkIn, text stays as it is.
func FillUserData(text string, checkIn *providers.CheckIn, group, name string, slot, limit int) (string, error) {
	if checkIn == nil {
		return text, nil
	}
	values := map[string]string{"token": checkIn.Token(slot), "url": checkIn.URL, "name": name, "group": group}
	text = placeholder.ReplaceAllStringFunc(text, func(found string) string { return values[placeholder.FindStringSubmatch(found)[1]] })
	if len(text) > limit {
		return "", providers.Errorf(providers.Permanent,
			"the user data is larger than the limit of %d KiB once its placeholders are filled in: shorten it by %d bytes", limit>>10, len(text)-limit)
	}
	return text, nil
}

// UsesToken tells whether a spec's user data has {{scaler.token}}. That is not known if none of the fields is marked
// as UserData, or if the user data cannot be read.
func UsesToken(fields []providers.Field, spec providers.Values) (uses, known bool) {
	for _, field := range fields {
		if !field.UserData {
			continue
		}
		var inline, file string
		into := &inline
		if field.Type == providers.Path {
			into = &file
		}
		if value := spec[field.Name]; value != nil && json.Unmarshal(value, into) != nil {
			return false, false
		}
		text, _, err := ReadUserData(inline, file, maxUserData)
		if err != nil {
			return false, false
		}
		for _, found := range placeholder.FindAllStringSubmatch(text, -1) {
			uses = uses || found[1] == "token"
		}
		known = true
	}
	return uses, known
}

// WithoutUserData withholds an API's message if it is about user data, which it may quote cut or escaped past recognition.
func WithoutUserData(message string) string {
	if userDataText.MatchString(message) {
		return "the API objects to the user data, in words that may quote it and are withheld"
	}
	return message
}
