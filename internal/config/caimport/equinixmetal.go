package caimport

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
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
	// Facility stood in Metro's place up to cluster-autoscaler 1.28.
	Facility string `gcfg:"facility"`
}

// airports has the metros of Packet's own facilities, such as ewr1. Equinix's, such as ny5, are named for theirs.
var airports = map[string]string{
	"ams": "am", "atl": "at", "dfw": "da", "ewr": "ny", "fra": "fr", "hkg": "hk", "iad": "dc", "lax": "la", "nrt": "ty",
	"ord": "ch", "sea": "se", "sin": "sg", "sjc": "sv", "syd": "sy", "yyz": "tr",
}

func metroOf(facility string) string {
	site := strings.TrimRight(strings.ToLower(facility), "0123456789")
	if len(site) == 2 {
		return site
	}
	return airports[site]
}

func sectionOf(name string) string { return fmt.Sprintf("[nodegroupdef %q]", name) }

// definition returns the section that a pool uses, whole: its own, else the default one, else [global].
func (c *metalConfig) definition(name string) (pool metalPool, section string) {
	for _, name := range []string{name, "default"} {
		if found := c.Definitions[name]; found != nil {
			return *found, sectionOf(name)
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
	accounts, taken := map[string]string{}, map[string]bool{}
	flagUsed := false
	for _, p := range pools {
		if p.group != p.name {
			return fmt.Errorf("pool %q cannot be adopted: its devices' tag must hold the group's name, which has up to 63 letters, digits, - and _; "+
				"tag them k8s-nodepool-%s, and import that", p.name, p.group)
		}
		own, section := config.definition(p.name)
		taken[section], flagUsed = true, flagUsed || own.ClusterName == ""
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
	out.leaveOutFlag("region", flags.Region)
	if !flagUsed {
		out.leaveOutFlag("cluster-name", flags.ClusterName)
	}
	config.Global.leaveOutRest("[global]", taken, common, out)
	for name, definition := range config.Definitions {
		definition.leaveOutRest(sectionOf(name), taken, common, out)
	}
	return nil
}

// leaveOutRest names a section's keys that had no effect. Taken has the sections that pools took their settings from.
func (p metalPool) leaveOutRest(section string, taken map[string]bool, common metalPool, out *document) {
	shared := map[string]string{"project-id": common.ProjectID, "api-server-endpoint": common.APIServerEndpoint}
	for field, value := range reflect.ValueOf(p).Fields() {
		key := field.Tag.Get("gcfg")
		switch inForce, isShared := shared[key]; {
		case value.IsZero() || value.String() == inForce:
		case isShared:
			out.leaveOut(section+" "+key, "only the default section's counts")
		case !taken[section]:
			out.leaveOut(section+" "+key, "no pool in --nodes takes its settings from this section")
		case key == "facility" && p.Metro != "":
			out.leaveOut(section+" "+key, "metro takes its place")
		}
	}
}

func (p metalPool) spec(cloudInitPath string, out *document) (mapping, error) {
	if p.Metro == "" && p.Facility != "" {
		if p.Metro = metroOf(p.Facility); p.Metro == "" {
			return nil, fmt.Errorf("facility %.40q names no metro that import knows; add metro", p.Facility)
		}
		out.note("Facility %q became metro %q, since the API no longer takes facilities.", p.Facility, p.Metro)
	}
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
