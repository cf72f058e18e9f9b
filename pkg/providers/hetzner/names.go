package hetzner

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
)

const (
	// groupLabel is cluster-autoscaler's.
	groupLabel   = "hcloud/node-group"
	ownPrefix    = "scaler/"
	clusterLabel = ownPrefix + "cluster"
	stepLabel    = ownPrefix + "step"
	slotLabel    = ownPrefix + "slot"

	labelShape = "up to 63 letters, digits, - _ and ., with a letter or digit at each end"
	// maxStem leaves a name of 63 characters room for a digest and a slot of five digits.
	maxStem = 40
)

var notInHostname = regexp.MustCompile(`[^a-z0-9]+`)

func isLabel(key, value string) bool {
	valid, _ := hcloud.ValidateResourceLabels(map[string]any{key: value})
	return valid
}

// stem is the readable start of a name. Different groups may share one.
func stem(group string) string {
	text := notInHostname.ReplaceAllString(strings.ToLower(group), "-")
	return strings.Trim(text[:min(len(text), maxStem)], "-")
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return fmt.Sprintf("%x", sum[:8])
}

// serverName is a hostname that only this slot of this step has. Workers of different releases must agree on it.
func (p *provider) serverName(group, key string, slot int) string {
	return fmt.Sprintf("%s-%s-%d", stem(group), digest(p.ClusterName, group, key), slot)
}

// groupValue is the group's name, unless that ends in - or _, as no label may. No group's name has a dot,
// so the stand-in is no other group's value.
func groupValue(group string) string {
	if isLabel(groupLabel, group) {
		return group
	}
	return stem(group) + "." + digest(group)
}

func (p *provider) isMember(server *hcloud.Server, group string) bool {
	return server.Labels[groupLabel] == groupValue(group) && server.Labels[clusterLabel] == p.ClusterName
}

// selector narrows a label selector to the servers of the account's cluster.
func (p *provider) selector(terms string) string {
	if p.ClusterName == "" {
		return terms + ",!" + clusterLabel
	}
	return terms + "," + clusterLabel + "=" + p.ClusterName
}
