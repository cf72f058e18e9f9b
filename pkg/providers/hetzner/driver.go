// Package hetzner drives Hetzner Cloud.
//
// The cloud has no groups and no idempotency key, but a server's name is unique in its project. A group is the servers
// that carry cluster-autoscaler's label, and each new server is named after its step and slot, so a repeat cannot
// make it twice.
package hetzner

import (
	"cmp"
	"net/http"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/internal/memory"
	"github.com/scaler/scaler/pkg/providers/kit"
)

// Driver returns the driver named "hetzner".
func Driver() providers.Driver {
	return providers.Driver{
		Name: "hetzner",
		Open: open,
		Can:  &providers.Capabilities{NamesMachines: true, TakesKey: true, OwnUserData: true},
		AccountFields: append(kit.SecretFields("token", "the project's API token (default: HCLOUD_TOKEN)"),
			providers.Field{Name: "clusterName", Type: providers.String, Locates: true,
				Help: "Keeps installations in one project apart: members carry the label " + clusterLabel + " with this value. Without it, they lack that label."},
		),
		SpecFields: []providers.Field{
			{Name: "serverType", Type: providers.String, Required: true, Machine: true, InstanceType: true, Help: "The size of machine, such as cpx32."},
			{Name: "image", Type: providers.String, Required: true, Machine: true,
				Help: "An image's name or id, or a label selector such as role=node for the newest snapshot that it matches."},
			{Name: "location", Type: providers.String, Required: true, Machine: true, Help: "The location's name, such as fsn1."},
			{Name: "userData", Type: providers.String, Private: true, Machine: true, UserData: true,
				Help: "The cloud-init user data, as plain text of up to 32 KiB."},
			{Name: "userDataFile", Type: providers.Path, Private: true, Machine: true, UserData: true, Help: "The file that holds userData."},
			{Name: "sshKeys", Type: providers.Strings, Machine: true, Help: "The SSH keys that may log in, by name or id."},
			{Name: "networks", Type: providers.Strings, Machine: true, Help: "The private networks to attach, by name or id."},
			{Name: "firewalls", Type: providers.Strings, Machine: true, Help: "The firewalls to apply, by name or id."},
			{Name: "placementGroup", Type: providers.String, Machine: true, Help: "The placement group to join, by name or id."},
			{Name: "publicIPv4", Type: providers.Bool, Machine: true, Help: "Whether a server gets a public IPv4 address. The default is true."},
			{Name: "publicIPv6", Type: providers.Bool, Machine: true, Help: "Whether a server gets a public IPv6 network. The default is true."},
			{Name: "labels", Type: providers.StringMap, Help: "Further Hetzner labels for new servers."},
		},
		CheckAccount: checkAccount,
		CheckSpec:    checkSpec,
		Cloud:        true,
		// At most 3,480 calls in any hour, of the project's 3,600. The burst lets a large step go at once.
		RateLimit: providers.RateLimit{PerSecond: 0.8, Burst: 600},
	}
}

type settings struct {
	ClusterName string `json:"clusterName"`
	TokenEnv    string `json:"tokenEnv"`
	TokenFile   string `json:"tokenFile"`
}

func checkAccount(values providers.Values) []providers.Fault {
	var s settings
	// A value of the wrong type is reported from its Field.
	if values.Decode(&s) != nil || isLabel(clusterLabel, s.ClusterName) {
		return nil
	}
	return []providers.Fault{{Field: "clusterName", Message: "want " + labelShape}}
}

type provider struct {
	settings
	endpoint   string
	settleTime time.Duration
	transport  http.RoundTripper

	lists  kit.Coalescer[struct{}, []member]
	births births
	steps  memory.Map[stepID, *stepEntry]
	types  lookups[*hcloud.ServerType]
	ids    lookups[int64]
	// proven holds the names of the groups that have been seen to have servers, or a spec that can make them.
	proven sync.Map
}

func open(account providers.Account) (providers.Provider, error) {
	p := &provider{endpoint: cmp.Or(account.Endpoint, hcloud.Endpoint), settleTime: account.SettleTime, transport: kit.Transport(account)}
	if err := account.Values.Decode(&p.settings); err != nil {
		return nil, err
	}
	if !isLabel(clusterLabel, p.ClusterName) {
		return nil, providers.Errorf(providers.Permanent, "clusterName: want %s", labelShape)
	}
	return p, nil
}
