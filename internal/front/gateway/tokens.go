package gateway

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/rs/zerolog"
	"go.yaml.in/yaml/v3"

	"github.com/scaler/scaler/internal/base/userfile"
	"github.com/scaler/scaler/pkg/events"
)

const (
	maxTokensMiB = 16
	// maxTokenEntries bounds the YAML library's tree. A token takes up to three.
	maxTokenEntries = 500_000
)

// Tokens are the bearer tokens of a file, which is read again when it changes.
type Tokens struct{ file *rotating[grants] }

// grants are found by a token's digest, so the time that a search takes tells nothing of any token.
type grants map[[sha256.Size]byte]grant

type grant struct {
	source string
	line   int
}

// LoadTokens reads a YAML file that gives each source a token, or a list of them. Its errors quote nothing from the file.
func LoadTokens(path string, log zerolog.Logger) (*Tokens, error) {
	file, err := newRotating(log, func(contents [][]byte) (grants, error) {
		grants, err := parseTokens(contents[0])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		return grants, nil
	}, maxTokensMiB, path)
	if err != nil {
		return nil, err
	}
	return &Tokens{file: file}, nil
}

// source is empty for a token that is not known.
func (t *Tokens) source(token string) string {
	return t.file.current()[sha256.Sum256([]byte(token))].source
}

const tokensForm = `write one "source: token" a line, with a space after the colon`

var yamlLine = regexp.MustCompile(`line \d+: `)

func parseTokens(data []byte) (grants, error) {
	if userfile.YAMLEntries(data) > maxTokenEntries {
		return nil, fmt.Errorf("it has more than %d entries", maxTokenEntries)
	}
	root, err := onlyDocument(data)
	if err != nil {
		return nil, err
	}
	if root.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("line %d: %s", root.Line, tokensForm)
	}
	granted := grants{}
	for entry := range slices.Chunk(root.Content, 2) {
		source, tokens := entry[0].Value, entry[1:]
		if source == "" || len(source) > events.MaxNameBytes {
			return nil, fmt.Errorf("line %d: a source must be a name of 1 to %d bytes", entry[0].Line, events.MaxNameBytes)
		}
		if entry[1].Kind == yaml.SequenceNode {
			tokens = entry[1].Content
		}
		for _, node := range tokens {
			token, err := readToken(node)
			if err != nil {
				return nil, fmt.Errorf("line %d: %w", node.Line, err)
			}
			digest := sha256.Sum256([]byte(token))
			if other, taken := granted[digest]; taken && other.source != source {
				return nil, fmt.Errorf("line %d: the source on line %d has the same token; give each its own", node.Line, other.line)
			}
			granted[digest] = grant{source: source, line: node.Line}
		}
	}
	return granted, nil
}

func onlyDocument(data []byte) (*yaml.Node, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("it holds no tokens; " + tokensForm + ", or {} to admit nobody")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			// The parser's own words may quote a token.
			return nil, fmt.Errorf("%sit is not valid YAML in UTF-8; %s, no tabs, and quotes around a token that starts with punctuation",
				yamlLine.FindString(err.Error()), tokensForm)
		case document.Content[0].ShortTag() == "!!null":
		case root != nil:
			return nil, fmt.Errorf("line %d: a second YAML document begins; take out the ---", document.Line)
		default:
			root = document.Content[0]
		}
	}
}

func readToken(node *yaml.Node) (string, error) {
	token := strings.TrimSpace(node.Value)
	switch {
	case node.Kind != yaml.ScalarNode:
		return "", errors.New("a source takes a token or a list of tokens")
	case token == "" || node.ShortTag() == "!!null":
		return "", errors.New("the token is missing; put quotes around one that starts with punctuation")
	case strings.ContainsFunc(token, func(c rune) bool { return c <= ' ' || c > '~' }):
		return "", errors.New("a token must be printable ASCII with no spaces")
	}
	return token, nil
}
