// Package hook holds the URL or command by which a group's nodes are drained, and fills in a node's values so that
// they stay text. Either may hold a secret, so no error quotes it.
package hook

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/scaler/scaler/pkg/events"
)

const nodeAddress = "{{node.address}}"

// variables names the environment variable that holds each placeholder's value.
var variables = map[string]string{
	nodeAddress:     "SCALER_NODE_ADDRESS",
	"{{node.name}}": "SCALER_NODE_NAME",
	"{{node.id}}":   "SCALER_NODE_ID",
	"{{group}}":     "SCALER_GROUP",
}

var (
	placeholder = regexp.MustCompile(`\{\{(?:node\.(?:address|name|id)|group)\}\}`)
	// lookalike leaves alone another program's template, such as docker's {{.State.Running}}.
	lookalike = regexp.MustCompile(`\{\{\s*([A-Za-z][\w.-]*)\s*\}\}`)

	errUnknown   = errors.New("unknown placeholder; want one of " + strings.Join(slices.Sorted(maps.Keys(variables)), ", "))
	errNoAddress = fmt.Errorf("the provider shows no address of the node to fill in for %s", nodeAddress)
)

// canonical gives each placeholder its one spelling, and refuses those that are not known.
func canonical(text string) (string, error) {
	var err error
	text = lookalike.ReplaceAllStringFunc(text, func(found string) string {
		name := strings.ToLower(lookalike.ReplaceAllString(found, "{{$1}}"))
		if variables[name] != "" {
			return name
		}
		if name != "{{end}}" && name != "{{else}}" {
			err = errUnknown
		}
		return found
	})
	return text, err
}

// valuesOf has a value for each placeholder. Only the address may be empty.
func valuesOf(request events.DrainRequest) map[string]string {
	node := request.Node
	return map[string]string{
		nodeAddress: cmp.Or(node.Addresses...), "{{node.name}}": cmp.Or(node.Name, node.ID), "{{node.id}}": node.ID, "{{group}}": request.Group,
	}
}
