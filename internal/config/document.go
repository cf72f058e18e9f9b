package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/scaler/scaler/internal/base/userfile"
)

// readDocument returns the root of the file's one document, which is safe to walk through its aliases.
func readDocument(data []byte) (*yaml.Node, *Fault) {
	if len(data) > maxFileBytes {
		return nil, &Fault{Line: 1, Message: fmt.Sprintf("the file is larger than %d MiB", MaxFileMiB)}
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, &Fault{Line: 1, Message: "the file is not text: " + err.Error()}
	}
	if userfile.YAMLEntries(text) > maxEntries {
		return nil, &Fault{Line: 1, Message: fmt.Sprintf("the file has more than %d entries; put shared settings in defaults", maxEntries)}
	}
	documents, err := decodeDocuments(text)
	switch {
	case err != nil:
		return nil, syntaxFault(text, err)
	case len(documents) == 0:
		return nil, &Fault{Line: 1, Message: "the file is empty; it needs accounts and groups"}
	case len(documents) > 1:
		return nil, &Fault{Line: documents[1].Line, Message: "a second YAML document starts here; keep all settings in one"}
	}
	root := documents[0].Content[0]
	scale := aliasScale{limit: min(maxWeight, maxGrowth*writtenWeight(root)), anchored: map[*yaml.Node]int{}}
	return root, scale.weigh(root)
}

// decodeDocuments skips empty documents, such as the one after a closing "---", and stops at the second other one.
func decodeDocuments(text []byte) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for len(documents) < 2 {
		document := new(yaml.Node)
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if len(document.Content) > 0 && !isNull(document.Content[0]) {
			documents = append(documents, document)
		}
	}
	return documents, nil
}

const (
	noBreakSpace = '\u00a0'
	noBreakFault = "the line holds a no-break space (U+00A0), as text copied from a web page may; use a plain space"
)

var libraryPrefix = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// maxSearchedBytes bounds the search for a syntax fault's line, which parses the file some twenty times.
const maxSearchedBytes = 256 << 10

// syntaxFault blames the last line of the shortest start of the file that fails in the same way. The library
// itself names no line for some errors, and the start of the enclosing block for others.
func syntaxFault(text []byte, cause error) *Fault {
	message := libraryPrefix.ReplaceAllString(cause.Error(), "")
	if strings.HasPrefix(message, "unknown anchor") {
		// The library quotes the name, which may be a secret that starts with a star.
		message = "an alias names no earlier anchor; put quotes around a value that starts with *"
	}
	if len(text) > maxSearchedBytes {
		line, _ := strconv.Atoi(libraryPrefix.ReplaceAllString(libraryPrefix.FindString(cause.Error()), "$1"))
		return &Fault{Line: max(line, 1), Message: "not valid YAML, here or further on: " + message}
	}
	lines := slices.Collect(bytes.Lines(text))
	index := sort.Search(len(lines)-1, func(i int) bool {
		_, err := decodeDocuments(bytes.Join(lines[:i+1], nil))
		return err != nil && err.Error() == cause.Error()
	})
	line := lines[index]
	indent := line[:len(line)-len(bytes.TrimLeft(line, " \t"))]
	// A key that ends in a no-break space runs on as text, and fails on the next line.
	nearby := max(0, index-1)
	noBreak := slices.IndexFunc(lines[nearby:index+1], func(l []byte) bool { return bytes.ContainsRune(l, noBreakSpace) })
	switch {
	case noBreak >= 0:
		index, message = nearby+noBreak, noBreakFault
	case bytes.HasPrefix(line, []byte("```")):
		message = "remove the Markdown fence around the settings"
	case bytes.ContainsRune(indent, '\t'):
		message = "the line is indented with a tab; YAML needs spaces"
	case strings.Contains(message, "UTF-8"), strings.Contains(message, "Unicode"), strings.Contains(message, "control characters"):
		message += "; save the file as UTF-8"
	case strings.Contains(message, "alphabetic or numeric"), strings.Contains(message, "cannot start any token"):
		message += "; put quotes around a value that starts with *, & or @"
	}
	return &Fault{Line: index + 1, Message: "not valid YAML: " + message}
}
