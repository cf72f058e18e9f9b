package caimport

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/scaler/scaler/internal/base/userfile"
	"github.com/scaler/scaler/pkg/events"
)

const (
	hetznerGroupLabel   = "hcloud/node-group"
	maxClusterConfigMiB = 16
)

// hetznerConfig is as much of HCLOUD_CLUSTER_CONFIG's JSON as has a counterpart.
type hetznerConfig struct {
	ImagesForArch hetznerImages
	NodeConfigs   map[string]hetznerPool
}

type hetznerImages struct{ Arm64, Amd64 string }

type hetznerPool struct {
	CloudInit, PlacementGroup string
	Firewalls                 []string
	ImagesForArch             hetznerImages
	Labels, ServerLabels      map[string]string
	Taints                    []struct{ Key, Value, Effect string }
}

// of goes by the name, since import contacts nothing: Hetzner's Arm types are the CAX line.
func (i hetznerImages) of(serverType string) string {
	if strings.HasPrefix(serverType, "cax") {
		return i.Arm64
	}
	return i.Amd64
}

// hetznerVariables reads HCLOUD_* variables, and remembers which.
type hetznerVariables map[string]bool

func (v hetznerVariables) get(name string) string {
	v[name] = true
	return strings.TrimSpace(os.Getenv(name))
}

func (v hetznerVariables) leaveOutRest(out *document) {
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "HCLOUD_") && value != "" && !v[name] {
			out.leaveOut("$"+name, "")
		}
	}
}

func hetzner(flags Flags, pools []pool, out *document) error {
	env := hetznerVariables{"HCLOUD_TOKEN": true}
	config, err := readHetznerConfig(env, out)
	if err != nil {
		return err
	}
	network, err := hetznerNetwork(env)
	if err != nil {
		return err
	}
	out.note("Give workers cluster-autoscaler's variable HCLOUD_TOKEN. Its other HCLOUD_* variables were read just now.")
	out.leaveOutFlag("cloud-config", flags.CloudConfig)
	out.leaveOutFlag("cluster-name", flags.ClusterName)
	out.leaveOutFlag("region", flags.Region)
	out.addAccount("hetzner", mapping{}.with("provider", "hetzner").with("endpoint", env.get("HCLOUD_ENDPOINT")))

	taken := map[string]bool{}
	for _, p := range pools {
		parts := strings.Split(p.name, ":")
		for i := range parts {
			parts[i] = strings.TrimSpace(parts[i])
		}
		if len(parts) != 3 || slices.Contains(parts, "") {
			return fmt.Errorf("--nodes ends in %q; want min:max:type:location:name, such as 0:10:cpx32:fsn1:pool1", p.name)
		}
		serverType, location := strings.ToLower(parts[0]), strings.ToLower(parts[1])
		if p.group = parts[2]; events.ValidateGroup(p.group) != nil {
			return fmt.Errorf("pool %q cannot be adopted: its servers' label hcloud/node-group must hold the group's name, "+
				"which has up to 63 letters, digits, - and _; label them anew, and import that name", p.group)
		}
		if taken[p.group] {
			return fmt.Errorf("--nodes names pool %q twice; give its other types or locations as fallbacks afterwards", p.group)
		}
		taken[p.group] = true

		own, image, err := config.pool(p.group, serverType, env, out)
		if err != nil {
			return err
		}
		if shared := env.get("HCLOUD_FIREWALL"); shared != "" {
			own.Firewalls = append(own.Firewalls, shared)
		}
		spec := append(mapping{}.with("serverType", serverType).with("image", image).with("location", location), network...).
			withStrings("firewalls", slices.Compact(slices.Sorted(slices.Values(own.Firewalls)))...).
			with("placementGroup", own.PlacementGroup).withStringMap("labels", own.ServerLabels)
		if own.CloudInit != "" {
			// Absolute, since nobody knows where the output will be saved.
			path, err := filepath.Abs(filepath.Join(flags.CloudInitDir, p.group+".txt"))
			if err != nil {
				return err
			}
			out.files[path], spec = []byte(own.CloudInit), spec.with("userDataFile", path)
		}
		out.addGroup(p, "hetzner", spec)
		if template := own.template(); len(template) > 0 {
			group := out.groups[len(out.groups)-1]
			group.Content = mapping(group.Content).withSection("template", template)
		}
	}
	if config != nil {
		for name := range config.NodeConfigs {
			if !taken[name] {
				out.leaveOut("nodeConfigs."+name, "no --nodes has that name, in that letter case")
			}
		}
	}
	env.leaveOutRest(out)
	return nil
}

// readHetznerConfig returns nil if cluster-autoscaler has only its older variables.
func readHetznerConfig(env hetznerVariables, out *document) (config *hetznerConfig, err error) {
	var data []byte
	name := "HCLOUD_CLUSTER_CONFIG"
	if encoded := env.get(name); encoded != "" {
		if data, err = base64.StdEncoding.DecodeString(encoded); err != nil {
			return nil, fmt.Errorf("%s is not base64: %w", name, err)
		}
	} else if name += "_FILE"; env.get(name) == "" {
		return nil, nil
	} else if data, err = userfile.Read(env.get(name), maxClusterConfigMiB); err != nil {
		return nil, fmt.Errorf("%s cannot be read: %w", name, cmp.Or(errors.Unwrap(err), err))
	}
	config = &hetznerConfig{}
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err == nil {
		err = json.Unmarshal(data, config)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		// Its message quotes the text, which holds user data.
		return nil, fmt.Errorf("%s is not JSON, from byte %d on", name, syntax.Offset)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for _, key := range unknownKeys(data, reflect.TypeFor[hetznerConfig](), "") {
		remark := ""
		if strings.HasSuffix(strings.ToLower(key), "subnetiprange") {
			remark = "Hetzner chooses the servers' private addresses"
		}
		out.leaveOut(key, remark)
	}
	return config, nil
}

func (c *hetznerConfig) pool(name, serverType string, env hetznerVariables, out *document) (own hetznerPool, image string, err error) {
	if c == nil {
		cloudInit, err := base64.StdEncoding.DecodeString(env.get("HCLOUD_CLOUD_INIT"))
		if err != nil {
			return own, "", fmt.Errorf("HCLOUD_CLOUD_INIT is not base64: %w", err)
		}
		if len(cloudInit) == 0 {
			out.note("Neither HCLOUD_CLUSTER_CONFIG, its _FILE nor HCLOUD_CLOUD_INIT is set: add userDataFile, or servers join no cluster.")
		}
		if image = env.get("HCLOUD_IMAGE"); image == "" {
			image = "ubuntu-20.04"
			out.note("HCLOUD_IMAGE is not set, so image is cluster-autoscaler's default. Check that Hetzner still offers it.")
		}
		return hetznerPool{CloudInit: string(cloudInit)}, image, nil
	}
	own, found := c.NodeConfigs[name]
	if !found {
		return own, "", fmt.Errorf("the cluster config's nodeConfigs has no pool %q, in that letter case", name)
	}
	if image = cmp.Or(own.ImagesForArch.of(serverType), c.ImagesForArch.of(serverType)); image == "" {
		return own, "", fmt.Errorf("the cluster config's imagesForArch has no image for %s, the type of pool %q", serverType, name)
	}
	if _, set := own.ServerLabels[hetznerGroupLabel]; set {
		delete(own.ServerLabels, hetznerGroupLabel)
		out.leaveOut("nodeConfigs."+name+".serverLabels."+hetznerGroupLabel, "it is always the pool's name")
	}
	return own, image, nil
}

// hetznerNetwork returns the keys that all pools' specs share.
func hetznerNetwork(env hetznerVariables) (mapping, error) {
	spec := mapping{}
	for _, key := range [][2]string{{"sshKeys", "HCLOUD_SSH_KEY"}, {"networks", "HCLOUD_NETWORK"}} {
		if value := env.get(key[1]); value != "" {
			spec = spec.withStrings(key[0], value)
		}
	}
	for _, key := range [][2]string{{"publicIPv4", "HCLOUD_PUBLIC_IPV4"}, {"publicIPv6", "HCLOUD_PUBLIC_IPV6"}} {
		enabled, err := strconv.ParseBool(cmp.Or(env.get(key[1]), "true"))
		if err != nil {
			return nil, fmt.Errorf("%s is %q; want true or false", key[1], env.get(key[1]))
		}
		if !enabled {
			spec = append(spec, text(key[0]), &yaml.Node{Kind: yaml.ScalarNode, Value: "false"})
		}
	}
	return spec, nil
}

// template has what the pool's nodes are to look like in Kubernetes.
func (p hetznerPool) template() mapping {
	var taints []string
	for _, taint := range p.Taints {
		taints = append(taints, strings.TrimSuffix(taint.Key+"="+taint.Value, "=")+":"+taint.Effect)
	}
	return mapping{}.withStringMap("labels", p.Labels).withStrings("taints", taints...)
}

func (m mapping) withStrings(key string, values ...string) mapping {
	if len(values) == 0 {
		return m
	}
	list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, value := range values {
		list.Content = append(list.Content, text(value))
	}
	return append(m, text(key), list)
}

func (m mapping) withStringMap(key string, values map[string]string) mapping {
	if len(values) == 0 {
		return m
	}
	var section mapping
	for _, name := range slices.Sorted(maps.Keys(values)) {
		section = append(section, text(name), text(values[name]))
	}
	return m.withSection(key, section)
}
