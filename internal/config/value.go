package config

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/scaler/scaler/internal/base/suggest"
)

// value is one value in the file, with what a fault about it needs.
type value struct {
	*parser
	node *yaml.Node // never an alias
	at   *yaml.Node // its key or, in a list, the item as written
	path string
	// private keeps the value, and any key inside it, out of faults.
	private bool
}

// entry is one key of a mapping with its value.
type entry struct {
	name string
	value
}

func (v value) fault(format string, args ...any) { v.faults.add(v, fmt.Sprintf(format, args...)) }
func (v value) warn(format string, args ...any)  { v.warnings.add(v, fmt.Sprintf(format, args...)) }

// want reports that the value is not what it should be.
func (v value) want(what string) {
	switch {
	case v.node.Kind == yaml.MappingNode:
		v.fault("want %s, got a mapping", what)
	case v.node.Kind == yaml.SequenceNode:
		v.fault("want %s, got a list", what)
	case v.private:
		v.fault("want %s", what)
	default:
		v.fault("want %s, got %q", what, shorten(v.node.Value))
	}
}

// sound runs read, and tells whether it found nothing wrong.
func (p *parser) sound(read func()) bool {
	before := p.faults.count
	read()
	return p.faults.count == before
}

func shorten(text string) string {
	const most = 80
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

var plainKey = regexp.MustCompile(`^[\pL\pN_./-]+$`)

func (v value) child(name string, at, node *yaml.Node) value {
	v.at, v.node = at, resolve(node)
	if v.private {
		return v
	}
	if name = shorten(name); !plainKey.MatchString(name) {
		name = strconv.Quote(name)
	}
	if v.path != "" {
		name = v.path + "." + name
	}
	v.path = name
	return v
}

// scalar returns the value as it is written, so that 1.10 and 007 stay what they are.
func (v value) scalar(what string) (string, bool) {
	if v.node.Kind != yaml.ScalarNode {
		v.want(what)
		return "", false
	}
	if v.node.Style&yaml.TaggedStyle != 0 && !slices.Contains(plainTags, v.node.Tag) {
		v.fault("YAML tags are not supported; put quotes around a value that starts with !")
		return "", false
	}
	if isNull(v.node) {
		return "", true
	}
	return v.node.Value, true
}

var plainTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null"}

func (v value) items() []value {
	if v.node.Kind != yaml.SequenceNode {
		v.fault("want a list")
		return nil
	}
	items := make([]value, len(v.node.Content))
	for i, node := range v.node.Content {
		items[i] = v
		items[i].at, items[i].node, items[i].path = node, resolve(node), fmt.Sprintf("%s[%d]", v.path, i)
	}
	return items
}

// entries lists a mapping's own keys, then those that merge keys add. A key that equals one of spellings but for
// letter case is given that spelling.
func (v value) entries(spellings []string) []entry {
	return v.appendEntries(make([]entry, 0, len(v.node.Content)/2), map[string]bool{}, spellings)
}

// appendEntries leaves out the keys that are taken, as a mapping overrides those that it merges.
func (v value) appendEntries(entries []entry, taken map[string]bool, spellings []string) []entry {
	if isNull(v.node) {
		return entries
	}
	if v.node.Kind != yaml.MappingNode {
		v.fault("want a mapping of keys to values")
		return entries
	}
	lines := make(map[string]int, len(v.node.Content)/2)
	var merged []value
	for pair := range slices.Chunk(v.node.Content, 2) {
		at, keyNode := pair[0], resolve(pair[0])
		name, _ := spell(keyNode.Value, spellings)
		here := v
		here.at, here.node = at, resolve(pair[1])
		switch line, repeated := lines[name]; {
		case keyNode.Kind != yaml.ScalarNode:
			here.fault("want a plain key, got a list or a mapping")
		case keyNode.Tag == "!!merge" && here.node.Kind == yaml.SequenceNode:
			merged = append(merged, here.items()...)
		case keyNode.Tag == "!!merge":
			merged = append(merged, here)
		case repeated:
			v.child(keyWord(name), at, pair[1]).fault("duplicate key; it is already set on line %d", line)
		default:
			lines[name] = at.Line
			if !taken[name] {
				taken[name], entries = true, append(entries, entry{name, v.child(name, at, pair[1])})
			}
		}
	}
	for _, source := range merged {
		source.path = v.path
		entries = source.appendEntries(entries, taken, spellings)
	}
	return entries
}

func spell(word string, spellings []string) (string, bool) {
	for _, spelling := range spellings {
		if strings.EqualFold(word, spelling) {
			return spelling, true
		}
	}
	return word, false
}

// keyWord cuts a key where its value may begin: to YAML, {token:abc} is one key with no value.
func keyWord(name string) string {
	if i := strings.IndexAny(name, ":= \t\n\u00a0"); i > 0 {
		return name[:i]
	}
	return name
}

// unknownKey reports e, an entry of v, and returns the known key that was probably meant, if any.
func (v value) unknownKey(e entry, known []string) string {
	word := keyWord(e.name)
	meant, isKnown := spell(word, known)
	switch at := v.child(word, e.at, e.node); {
	case strings.ContainsRune(e.name, noBreakSpace):
		at.fault(noBreakFault)
	case isKnown:
		at.fault("put a colon and a space between the key and its value")
	default:
		at.fault("unknown key; %s", hint(word, known))
	}
	if meant, near := suggest.Nearest(meant, known); near {
		return meant
	}
	return ""
}

// isMapping tells whether entries accepts the value.
func (v value) isMapping() bool { return v.node.Kind == yaml.MappingNode || isNull(v.node) }
