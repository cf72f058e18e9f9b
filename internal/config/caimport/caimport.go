// Package caimport turns the Kubernetes cluster-autoscaler's flags and cloud config into a worker's configuration.
package caimport

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Flags are cluster-autoscaler's, but for the last two.
type Flags struct {
	CloudProvider string
	Nodes         []string
	ClusterName   string
	CloudConfig   string
	// Others are the names of its remaining flags.
	Others []string

	// Region stands in for what cluster-autoscaler takes from its environment.
	Region string
	// CloudInitDir is where user data belongs, since it may hold secrets.
	CloudInitDir string
}

// Result is a configuration with no secret in it.
type Result struct {
	YAML []byte
	// Files holds, by path, the user data that YAML names. Import writes nothing.
	Files map[string][]byte
	// Unused names the flags, keys and variables that were given and have no part in YAML, as its comments do.
	Unused []string
}

// A translator adds one cloud's accounts, and a group for each pool.
type translator func(flags Flags, pools []pool, out *document) error

// translators has the names that cluster-autoscaler gives its providers.
var translators = map[string]translator{
	"alicloud":     alicloud,
	"aws":          aws,
	"equinixmetal": equinixMetal,
	"hetzner":      hetzner,
	"packet":       equinixMetal,
}

// Clouds lists the values that CloudProvider takes.
func Clouds() []string { return slices.Sorted(maps.Keys(translators)) }

// Import translates. It reads the cloud config, and contacts nothing.
func Import(flags Flags) (Result, error) {
	flags.CloudProvider = strings.ToLower(strings.TrimSpace(flags.CloudProvider))
	translate, known := translators[flags.CloudProvider]
	if !known {
		return Result{}, fmt.Errorf("--cloud-provider is %q; want one of %s", flags.CloudProvider, strings.Join(Clouds(), ", "))
	}
	if len(flags.Nodes) == 0 && slices.Contains(flags.Others, autoDiscovery) {
		return Result{}, fmt.Errorf("import contacts nothing, so it cannot follow --%s; "+
			"add --nodes min:max:name for each group in the ConfigMap cluster-autoscaler-status", autoDiscovery)
	}
	pools, err := parsePools(flags.Nodes)
	if err != nil {
		return Result{}, err
	}
	out := &document{files: map[string][]byte{}, unused: map[string]string{}}
	if err := translate(flags, pools, out); err != nil {
		return Result{}, err
	}
	for _, name := range flags.Others {
		out.leaveOut("--"+name, counterparts[name])
	}
	text, err := out.encode()
	return Result{YAML: text, Files: out.files, Unused: slices.Sorted(maps.Keys(out.unused))}, err
}

// pool is one --nodes flag.
type pool struct {
	min, max int
	// name is the cloud's, and group the nearest that a group may have.
	name, group string
}

func parsePools(flags []string) ([]pool, error) {
	if len(flags) == 0 {
		return nil, errors.New("give --nodes min:max:name for each node group")
	}
	var pools []pool
	taken := map[string]string{}
	for _, flag := range flags {
		p, err := parsePool(flag)
		if earlier, twice := taken[p.name]; err == nil && twice {
			err = fmt.Errorf("%q is group %s already", earlier, p.name)
		}
		if err != nil {
			return nil, fmt.Errorf("--nodes %q: %w", flag, err)
		}
		pools, taken[p.name] = append(pools, p), flag
	}
	nameGroups(pools)
	return pools, nil
}

// anotherPool tells a list of pools from a name with a comma.
var anotherPool = regexp.MustCompile(`, *\d+:\d+:`)

func parsePool(flag string) (pool, error) {
	parts := strings.SplitN(flag, ":", 3)
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	if len(parts) < 3 || parts[2] == "" {
		return pool{}, errors.New("want min:max:name, such as 0:10:pool1")
	}
	least, minErr := strconv.Atoi(parts[0])
	most, maxErr := strconv.Atoi(parts[1])
	switch {
	case minErr != nil || maxErr != nil || least < 0:
		return pool{}, errors.New("min and max must be whole numbers, 0 or more")
	case most < least:
		return pool{}, errors.New("max is less than min")
	case anotherPool.MatchString(parts[2]):
		return pool{}, errors.New("the name has a comma; repeat --nodes for each node group")
	}
	return pool{min: least, max: most, name: parts[2]}, nil
}
