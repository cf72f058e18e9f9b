// Package equinixmetal drives Equinix Metal (formerly Packet), or any endpoint that speaks its API.
//
// The cloud has no groups and no idempotency key. A group is the devices that carry cluster-autoscaler's two tags,
// and each new device is also tagged with the step that made it, so that a repeat can find it.
package equinixmetal

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/packethost/packngo"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

const (
	name            = "equinixmetal"
	oldName         = "packet"
	defaultEndpoint = "https://api.equinix.com/metal/v1"
)

// Driver returns the driver named "equinixmetal", which "packet" also names.
func Driver() providers.Driver {
	return providers.Driver{
		Name:    name,
		Aliases: []string{oldName},
		Open:    open,
		Can:     &providers.Capabilities{NamesMachines: true, OwnUserData: true},
		AccountFields: slices.Concat(
			[]providers.Field{
				{Name: "projectID", Type: providers.String, Required: true, Locates: true,
					Help: "The UUID of the project that holds the devices."},
				{Name: "clusterName", Type: providers.String, Required: true, Locates: true,
					Help: "A group's members carry the tags k8s-cluster-<clusterName> and k8s-nodepool-<group>."},
				{Name: "apiServerEndpoint", Type: providers.String,
					Help: "The Kubernetes API server's host:port, for the cloud-init template."},
				{Name: "providerIDScheme", Type: providers.String, OneOf: []string{name, oldName},
					Help: "What stands before :// in the provider ids that are reported. The default is equinixmetal."},
			},
			kit.SecretFields("token", "the API token (default: METAL_AUTH_TOKEN, else PACKET_AUTH_TOKEN)"),
			kit.SecretFields("bootstrapTokenID", "the bootstrap token's id (default: BOOTSTRAP_TOKEN_ID)"),
			kit.SecretFields("bootstrapTokenSecret", "the bootstrap token's secret (default: BOOTSTRAP_TOKEN_SECRET)"),
		),
		SpecFields: []providers.Field{
			{Name: "metro", Type: providers.String, Required: true, Machine: true, Help: "The metro's code, such as sv."},
			{Name: "plan", Type: providers.String, Required: true, Machine: true, InstanceType: true,
				Help: "The size of machine, such as c3.small.x86."},
			{Name: "os", Type: providers.String, Required: true, Machine: true, Help: "The operating system, such as ubuntu_22_04."},
			{Name: "billing", Type: providers.String, OneOf: []string{"hourly", "daily", "monthly", "yearly"},
				Help: "The billing cycle. The default is hourly."},
			{Name: "reservation", Type: providers.String, OneOf: []string{"none", requireReservation, preferReservation},
				Help: "Whether to use reserved hardware. With prefer, a device is made on demand when no reservation is free."},
			{Name: "hostnamePattern", Type: providers.String,
				Help: "A Go template with .ClusterName, .NodeGroup and .RandString8. The default is " + defaultHostnamePattern + "."},
			{Name: "cloudInit", Type: providers.String, Private: true, Machine: true, UserData: true,
				Help: "The user data: a Go template with .BootstrapTokenID, .BootstrapTokenSecret, .APIServerEndpoint and .NodeGroup."},
			{Name: "cloudInitFile", Type: providers.Path, Private: true, Machine: true, UserData: true,
				Help: "The file that holds cloudInit."},
		},
		CheckAccount: checkAccount,
		CheckSpec:    checkSpec,
		Cloud:        true,
		Keyless:      true,
		RateLimit:    providers.RateLimit{PerSecond: 5, Burst: 20},
	}
}

type settings struct {
	ProjectID                string `json:"projectID"`
	ClusterName              string `json:"clusterName"`
	APIServerEndpoint        string `json:"apiServerEndpoint"`
	ProviderIDScheme         string `json:"providerIDScheme"`
	TokenEnv                 string `json:"tokenEnv"`
	TokenFile                string `json:"tokenFile"`
	BootstrapTokenIDEnv      string `json:"bootstrapTokenIDEnv"`
	BootstrapTokenIDFile     string `json:"bootstrapTokenIDFile"`
	BootstrapTokenSecretEnv  string `json:"bootstrapTokenSecretEnv"`
	BootstrapTokenSecretFile string `json:"bootstrapTokenSecretFile"`
}

func checkAccount(values providers.Values) (faults []providers.Fault) {
	var s settings
	// A value that is missing or of the wrong type is reported from its Field.
	if values.Decode(&s) != nil {
		return nil
	}
	if s.ProjectID != "" && !isUUID(s.ProjectID) {
		faults = append(faults, providers.Fault{Field: "projectID", Message: "want the project's UUID, such as 0b1c2d3e-0000-4000-8000-000000000001"})
	}
	if strings.TrimSpace(s.ClusterName) != s.ClusterName {
		faults = append(faults, providers.Fault{Field: "clusterName", Message: "begins or ends with white space"})
	}
	return faults
}

func isUUID(text string) bool { return packngo.ValidateUUID(text) == nil }

type provider struct {
	settings
	baseURL    string
	settleTime time.Duration
	transport  http.RoundTripper

	lists kit.Coalescer[string, []device]
	// longCluster is set if the last list of the cluster took more than a page.
	longCluster atomic.Bool
	ledger      ledger
}

func open(account providers.Account) (providers.Provider, error) {
	p := &provider{
		// Without the final slash, packngo would drop the path's last segment.
		baseURL:    strings.TrimRight(cmp.Or(account.Endpoint, defaultEndpoint), "/") + "/",
		settleTime: account.SettleTime,
		transport:  withoutNotices{kit.Transport(account)},
	}
	if err := account.Values.Decode(&p.settings); err != nil {
		return nil, err
	}
	if !isUUID(p.ProjectID) || p.ClusterName == "" {
		return nil, providers.Errorf(providers.Permanent, "an equinixmetal account needs a projectID, which is a UUID, and a clusterName")
	}
	p.ProjectID, p.ProviderIDScheme = strings.ToLower(p.ProjectID), cmp.Or(p.ProviderIDScheme, name)
	return p, nil
}
