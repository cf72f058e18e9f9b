package caimport

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// document is the configuration as it is being written.
type document struct {
	accounts, groups mapping
	// notes head the file as comments, and say what is left to do.
	notes []string
	// unused has, by name, what was given and is left out, with a remark or none.
	unused map[string]string
	files  map[string][]byte
}

// mapping is a YAML mapping's keys and values in turn, which keeps their order.
type mapping []*yaml.Node

func text(value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
}

// with adds a string, unless it is empty.
func (m mapping) with(key, value string) mapping {
	if value == "" {
		return m
	}
	return append(m, text(key), text(value))
}

func (m mapping) withNumber(key string, value int) mapping {
	return append(m, text(key), &yaml.Node{Kind: yaml.ScalarNode, Value: strconv.Itoa(value)})
}

func (m mapping) withSection(key string, value mapping) mapping {
	return append(m, text(key), &yaml.Node{Kind: yaml.MappingNode, Content: value})
}

func (d *document) addAccount(name string, settings mapping) {
	d.accounts = d.accounts.withSection(name, settings)
}

func (d *document) addGroup(p pool, account string, spec mapping) {
	d.groups = d.groups.withSection(p.group,
		mapping{}.with("account", account).withNumber("min", p.min).withNumber("max", p.max).withSection("spec", spec))
}

// note takes a user's text through %q alone, so that it stays within its comment.
func (d *document) note(format string, args ...any) {
	if note := "# " + fmt.Sprintf(format, args...); !slices.Contains(d.notes, note) {
		d.notes = append(d.notes, note)
	}
}

func (d *document) leaveOut(name, remark string) {
	// Escaped, so that it stays within its comment.
	quoted := strconv.Quote(name)
	d.unused[strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)] = remark
}

// leaveOutFlag is for a flag that only other clouds use.
func (d *document) leaveOutFlag(name, value string) {
	if value != "" {
		d.leaveOut("--"+name, "")
	}
}

func (d *document) encode() ([]byte, error) {
	var out bytes.Buffer
	out.WriteString("# Imported from cluster-autoscaler. Stop it before a worker serves these groups.\n")
	out.WriteString(strings.Join(d.notes, "\n") + "\n")
	for _, name := range slices.Sorted(maps.Keys(d.unused)) {
		out.WriteString(strings.TrimSuffix("# Not used: "+name+": "+d.unused[name], ": ") + "\n")
	}
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	root := mapping{}.withSection("accounts", d.accounts).withSection("groups", d.groups)
	if err := encoder.Encode(&yaml.Node{Kind: yaml.MappingNode, Content: root}); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return out.Bytes(), err
}
