package caimport

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const autoDiscovery = "node-group-auto-discovery"

var (
	flagShape = regexp.MustCompile(`(?s)^--?([A-Za-z][\w.-]*)(=.*)?$`)
	reference = regexp.MustCompile(`\$\([A-Za-z_]\w*\)`)
	// nextFlag is a flag within an argument, after what a shell's line or a YAML list puts between two.
	nextFlag = regexp.MustCompile(`(?:\s+[-\\])*\s+(--[A-Za-z]|-[A-Za-z][\w.-]*=)`)
	spaced   = regexp.MustCompile(`^(--[\w.-]+)\s+(\S)`)
)

// unpack parts an argument that holds several: the JSON list that kubectl prints, or a quoted command.
func unpack(arg string) (args []string) {
	if json.Unmarshal([]byte(arg), &args) == nil && args != nil {
		return args
	}
	arg = strings.TrimPrefix(strings.TrimSpace(arg), "- ")
	// No argument can hold a NUL.
	args = strings.Split(nextFlag.ReplaceAllString(arg, "\x00$1"), "\x00")
	for i := range args {
		args[i] = spaced.ReplaceAllString(args[i], "$1=$2")
	}
	return args
}

// SplitArguments sorts a Deployment's command into the flags that are known, with their values, and the names of the
// others. It needs no list of those, which each release changes: a word after a flag is that flag's value.
func SplitArguments(command []string, known func(name string) bool) (own, others []string, err error) {
	var args []string
	for _, arg := range command {
		args = append(args, unpack(arg)...)
	}
	// A lone dash is what a pasted YAML list leaves.
	args = slices.DeleteFunc(args, func(arg string) bool { return arg == "-" || arg == "--" })
	for len(args) > 0 {
		arg := strings.TrimSpace(args[0])
		args = args[1:]
		parts := flagShape.FindStringSubmatch(arg)
		if parts == nil {
			if arg != "" && !strings.HasSuffix(arg, "cluster-autoscaler") {
				return nil, nil, fmt.Errorf("%.80q follows no flag; write each as --name=value", arg)
			}
			continue
		}
		// Kubernetes' programs read _ in a flag's name as -.
		name, value := strings.ReplaceAll(parts[1], "_", "-"), parts[2]
		if value == "" && len(args) > 0 && !flagShape.MatchString(args[0]) {
			value, args = "="+args[0], args[1:]
		}
		switch variable := reference.FindString(value); {
		case name == "h" || name == "help":
			return []string{"--help"}, nil, nil
		case !known(name):
			others = append(others, name)
		case variable != "":
			return nil, nil, fmt.Errorf("--%s has %s, which Kubernetes fills in from the pod's variables; write its value", name, variable)
		case value == "":
			return nil, nil, fmt.Errorf("--%s needs an argument", name)
		default:
			own = append(own, "--"+name+value)
		}
	}
	return own, others, nil
}

// counterparts are scaler's nearest settings. None is the same, so none is set unasked.
var counterparts = map[string]string{
	autoDiscovery:                   "only the groups that --nodes names are here",
	"max-nodes-total":               "see the account's limits.nodes",
	"cores-total":                   "see the account's limits.cpu",
	"memory-total":                  "see the account's limits.memory",
	"gpu-total":                     "see the account's limits.gpu",
	"skip-nodes-with-local-storage": "see drain.keepLocalStorage",
	"max-graceful-termination-sec":  "see drain.timeout",
	"scale-down-unneeded-time":      "see scaleDownDelay",
	"kubeconfig":                    "give it to the workers",
}
