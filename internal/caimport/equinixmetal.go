package caimport

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

type metalConfig struct {
	Global      metalPool             `gcfg:"global"`
	Definitions map[string]*metalPool `gcfg:"nodegroupdef"`
}

type metalPool struct {
	ProjectID         string `gcfg:"project-id"`
	APIServerEndpoint string `gcfg:"api-server-endpoint"`
	ClusterName       string `gcfg:"cluster-name"`
	Metro             string `gcfg:"metro"`
	Plan              string `gcfg:"plan"`
	OS                string `gcfg:"os"`
	Billing           string `gcfg:"billing"`
	Reservation       string `gcfg:"reservation"`
	HostnamePattern   string `gcfg:"hostname-pattern"`
	CloudInit         string `gcfg:"cloudinit"`
}

// definition returns the section that a pool uses, whole: its own, else the default one, else [global].
func (c *metalConfig) definition(name string) (pool metalPool, section string) {
	for _, name := range []string{name, "default"} {
		if found := c.Definitions[name]; found != nil {
			return *found, fmt.Sprintf("[nodegroupdef %q]", name)
		}
	}
	return c.Global, "[global]"
}

func equinixMetal(flags Flags, pools []pool, out *document) error {
	if flags.CloudConfig == "" {
		return fmt.Errorf("%s needs --cloud-config, the INI file that has project-id", flags.CloudProvider)
	}
	var config metalConfig
	if err := readINI(flags.CloudConfig, &config); err != nil {
		return err
	}
	common, section := config.definition("default")
	if common.ProjectID == "" {
		return fmt.Errorf("%s: %s has no project-id", flags.CloudConfig, section)
	}
	out.note("Give workers cluster-autoscaler's variables: METAL_AUTH_TOKEN or PACKET_AUTH_TOKEN, and")
	out.note("BOOTSTRAP_TOKEN_ID and BOOTSTRAP_TOKEN_SECRET if the cloud-init template uses them.")
	out.note("If your nodes' provider ids begin with packet://, add `providerIDScheme: packet` to the account.")

	// A cluster's name is a setting of the account.
	accounts := map[string]string{}
	for _, p := range pools {
		if p.group != p.name {
			return fmt.Errorf("pool %q cannot be adopted: its devices' tag must hold the group's name, which has only letters, digits, - and _; "+
				"tag them k8s-nodepool-%s, and import that", p.name, p.group)
		}
		own, section := config.definition(p.name)
		cluster := cmp.Or(own.ClusterName, flags.ClusterName)
		spec, err := own.spec(filepath.Join(flags.CloudInitDir, p.group+".tmpl"), out)
		if err == nil && cluster == "" {
			err = errors.New("cluster-name is missing; add it, or give --cluster-name")
		}
		if err != nil {
			return fmt.Errorf("%s: pool %s takes its settings from %s alone, where %w", flags.CloudConfig, p.name, section, err)
		}
		if accounts[cluster] == "" {
			accounts[cluster] = "metal"
			if len(accounts) > 1 {
				accounts[cluster] += "-" + strconv.Itoa(len(accounts))
				out.note("Each cluster name has an account, and so an API budget, of its own: divide rateLimit among them.")
			}
			out.addAccount(accounts[cluster], mapping{}.with("provider", "equinixmetal").with("projectID", common.ProjectID).
				with("clusterName", cluster).with("apiServerEndpoint", common.APIServerEndpoint))
		}
		out.addGroup(p, accounts[cluster], spec)
	}
	for _, name := range slices.Sorted(maps.Keys(config.Definitions)) {
		if name != "default" && !slices.ContainsFunc(pools, func(p pool) bool { return p.name == name }) {
			out.note("[nodegroupdef %q] was left out: no --nodes has that name, in that letter case.", name)
		}
	}
	return nil
}

func (p metalPool) spec(cloudInitPath string, out *document) (mapping, error) {
	for _, required := range [][2]string{{"metro", p.Metro}, {"plan", p.Plan}, {"os", p.OS}} {
		if required[1] == "" {
			return nil, fmt.Errorf("%s is missing", required[0])
		}
	}
	spec := mapping{}.with("metro", p.Metro).with("plan", p.Plan).with("os", p.OS).with("billing", strings.ToLower(p.Billing)).
		with("reservation", strings.ToLower(p.Reservation)).with("hostnamePattern", p.HostnamePattern)
	if p.CloudInit == "" {
		return spec, nil
	}
	template, err := base64.StdEncoding.DecodeString(p.CloudInit)
	if err != nil {
		return nil, fmt.Errorf("cloudinit is not base64: %w", err)
	}
	// Absolute, since nobody knows where the output will be saved.
	path, err := filepath.Abs(cloudInitPath)
	if err != nil {
		return nil, err
	}
	out.files[path] = template
	return spec.with("cloudInitFile", path), nil
}
