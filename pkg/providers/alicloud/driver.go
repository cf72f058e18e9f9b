// Package alicloud drives the scaling groups of Alibaba Cloud Auto Scaling (ESS).
package alicloud

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

// Driver returns the provider named alicloud.
func Driver() providers.Driver {
	return providers.Driver{
		Name: "alicloud",
		Open: open,
		Can:  &providers.Capabilities{TakesKey: true, KeepsCount: true},
		AccountFields: slices.Concat(
			[]providers.Field{
				{Name: "region", Type: providers.String, Locates: true, Help: "the region, such as cn-hangzhou; default $ALIBABA_CLOUD_REGION_ID or $REGION_ID"},
				{Name: "auth", Type: providers.String, OneOf: []string{byAccessKey, byRRSA, byRAMRole}, Help: "how to sign in; default an access key if there is one, else RRSA"},
			},
			kit.SecretFields("accessKeyID", "the access key's id"),
			kit.SecretFields("accessKeySecret", "the access key's secret"),
			kit.SecretFields("securityToken", "the STS token of a temporary access key"),
			[]providers.Field{
				{Name: "roleARN", Type: providers.String, Help: "RRSA: the role to assume"},
				{Name: "oidcProviderARN", Type: providers.String, Help: "RRSA: the cluster's OIDC provider"},
				{Name: "oidcTokenFile", Type: providers.Path, Help: "RRSA: the file that holds the service account's token"},
				{Name: "roleSessionName", Type: providers.String, Help: "RRSA: the session's name; default scaler"},
				{Name: "stsHost", Type: providers.String, Help: "RRSA: the host of STS, reached over HTTPS; default sts.aliyuncs.com"},
				{Name: "ramRoleName", Type: providers.String, Help: "with auth: ramRole, the role's name; default the one attached to the instance"},
			},
		),
		SpecFields: []providers.Field{
			{Name: "scalingGroupID", Type: providers.String, Required: true, Locates: true, Help: "the scaling group's id, such as asg-bp1abc"},
		},
		CheckAccount: checkAccount,
		CheckSpec:    checkSpec,
		Cloud:        true,
		NoFallbacks:  true,
		RateLimit:    providers.RateLimit{PerSecond: 10, Burst: 20},
	}
}

type settings struct {
	Region              string `json:"region"`
	Auth                string `json:"auth"`
	AccessKeyIDEnv      string `json:"accessKeyIDEnv"`
	AccessKeyIDFile     string `json:"accessKeyIDFile"`
	AccessKeySecretEnv  string `json:"accessKeySecretEnv"`
	AccessKeySecretFile string `json:"accessKeySecretFile"`
	SecurityTokenEnv    string `json:"securityTokenEnv"`
	SecurityTokenFile   string `json:"securityTokenFile"`
	RoleARN             string `json:"roleARN"`
	OIDCProviderARN     string `json:"oidcProviderARN"`
	OIDCTokenFile       string `json:"oidcTokenFile"`
	RoleSessionName     string `json:"roleSessionName"`
	STSHost             string `json:"stsHost"`
	RAMRoleName         string `json:"ramRoleName"`
}

func (s settings) namesKey() bool {
	return cmp.Or(s.AccessKeyIDEnv, s.AccessKeyIDFile, s.AccessKeySecretEnv, s.AccessKeySecretFile) != ""
}

func (s settings) namesRRSA() bool {
	return cmp.Or(s.RoleARN, s.OIDCProviderARN, s.OIDCTokenFile) != ""
}

// identifier is the shape of regions, ids and error codes.
var identifier = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:-]{0,127}$`)

var regionShape = regexp.MustCompile(`^[a-z0-9-]+$`)

func checkAccount(values providers.Values) (faults []providers.Fault) {
	var s settings
	if err := values.Decode(&s); err != nil {
		return []providers.Fault{{Message: err.Error()}}
	}
	fault := func(found bool, field, message string) {
		if found {
			faults = append(faults, providers.Fault{Field: field, Message: message})
		}
	}
	fault(s.Region != "" && !regionShape.MatchString(s.Region), "region", "want a region id such as cn-hangzhou")
	fault(s.RAMRoleName != "" && s.Auth != byRAMRole, "ramRoleName", "needs auth: ramRole")
	fault(strings.Contains(s.STSHost, "/"), "stsHost", "want a host such as sts-vpc.cn-hangzhou.aliyuncs.com, not a URL")
	fault(s.namesKey() && s.Auth != "" && s.Auth != byAccessKey, "auth", "the account also names an access key, which would not be used")
	fault(s.namesRRSA() && s.Auth != byRRSA && (s.Auth != "" || s.namesKey()), "auth", "the account also has RRSA settings, which would not be used")
	return faults
}

func checkSpec(values providers.Values) []providers.Fault {
	if _, err := scalingGroupID(providers.Group{Spec: values}); err != nil && values["scalingGroupID"] != nil {
		return []providers.Fault{{Field: "scalingGroupID", Message: "want a scaling group's id, such as asg-bp1abc"}}
	}
	return nil
}

func scalingGroupID(group providers.Group) (string, error) {
	var spec struct {
		ID string `json:"scalingGroupID"`
	}
	if err := group.Spec.Decode(&spec); err != nil {
		return "", err
	}
	if !identifier.MatchString(spec.ID) {
		return "", providers.Errorf(providers.Permanent, "scalingGroupID %q is not a scaling group's id", spec.ID)
	}
	return spec.ID, nil
}

type provider struct {
	region string
	// scheme and domain are the endpoint. An empty domain leaves the choice to the SDK's table of regions.
	scheme, domain string
	transport      http.RoundTripper
	identity       *identity

	groups   kit.Coalescer[string, *scalingGroup]
	memories memories
}

func open(account providers.Account) (providers.Provider, error) {
	var s settings
	if err := account.Values.Decode(&s); err != nil {
		return nil, err
	}
	p := &provider{
		region:    cmp.Or(s.Region, kit.Env("ALIBABA_CLOUD_REGION_ID", "REGION_ID")),
		scheme:    "https",
		transport: kit.Transport(account),
		identity:  newIdentity(s, account),
	}
	if account.Endpoint != "" {
		endpoint, err := url.Parse(account.Endpoint)
		if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
			return nil, providers.Errorf(providers.Permanent, "the endpoint must be a URL such as https://ess.aliyuncs.com")
		}
		p.scheme, p.domain = endpoint.Scheme, endpoint.Host+strings.TrimRight(endpoint.Path, "/")
	}
	return p, nil
}
