// Package aws drives the groups of Amazon EC2 Auto Scaling.
package aws

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

// Driver returns the provider named aws.
func Driver() providers.Driver {
	return providers.Driver{
		Name: "aws",
		Open: open,
		Can:  &providers.Capabilities{TakesKey: true, KeepsCount: true},
		AccountFields: slices.Concat(
			[]providers.Field{
				{Name: "region", Type: providers.String, Locates: true, Help: "the region, such as eu-west-1; default $AWS_REGION or $AWS_DEFAULT_REGION"},
				{Name: "auth", Type: providers.String, OneOf: []string{byAccessKey, byWebIdentity, byContainer, byInstanceRole}, Help: "how to sign in; default an access key"},
			},
			kit.SecretFields("accessKeyID", "the access key's id"),
			kit.SecretFields("secretAccessKey", "the access key's secret"),
			kit.SecretFields("sessionToken", "the session token of a temporary access key"),
			[]providers.Field{
				{Name: "roleARN", Type: providers.String, Help: "with auth: webIdentity, the role to assume; default $AWS_ROLE_ARN"},
				{Name: "webIdentityTokenFile", Type: providers.Path, Help: "with auth: webIdentity, the file that holds the token; default $AWS_WEB_IDENTITY_TOKEN_FILE"},
				{Name: "stsEndpoint", Type: providers.String, Help: "with auth: webIdentity, the base URL of STS; default the region's own"},
				{Name: "ec2Endpoint", Type: providers.String, Help: "the base URL of EC2, which is read for node templates; default endpoint, or else the region's own"},
				{Name: "eksEndpoint", Type: providers.String, Help: "the base URL of EKS, which is read for node templates; default endpoint, or else the region's own"},
			},
		),
		SpecFields: []providers.Field{
			{Name: "autoScalingGroup", Type: providers.String, Required: true, Locates: true, Help: "the Auto Scaling group's name"},
			{Name: "scaleInProtection", Type: providers.Bool, Help: "protect every instance from scale-in; default true. Turn it off if something else sets that flag"},
			{Name: "adoptProtection", Type: providers.Bool, Help: "take every instance's protection from scale-in for scaler's own, whoever set it, so that it keeps no instance from being removed"},
		},
		CheckAccount: checkAccount,
		CheckSpec:    checkSpec,
		Cloud:        true,
		NoFallbacks:  true,
		RateLimit:    providers.RateLimit{PerSecond: 5, Burst: 20},
	}
}

type settings struct {
	Region               string `json:"region"`
	Auth                 string `json:"auth"`
	AccessKeyIDEnv       string `json:"accessKeyIDEnv"`
	AccessKeyIDFile      string `json:"accessKeyIDFile"`
	SecretAccessKeyEnv   string `json:"secretAccessKeyEnv"`
	SecretAccessKeyFile  string `json:"secretAccessKeyFile"`
	SessionTokenEnv      string `json:"sessionTokenEnv"`
	SessionTokenFile     string `json:"sessionTokenFile"`
	RoleARN              string `json:"roleARN"`
	WebIdentityTokenFile string `json:"webIdentityTokenFile"`
	STSEndpoint          string `json:"stsEndpoint"`
	EC2Endpoint          string `json:"ec2Endpoint"`
	EKSEndpoint          string `json:"eksEndpoint"`
}

func (s settings) namesKey() bool {
	return cmp.Or(s.AccessKeyIDEnv, s.AccessKeyIDFile, s.SecretAccessKeyEnv, s.SecretAccessKeyFile) != ""
}

func (s settings) namesToken() bool { return cmp.Or(s.SessionTokenEnv, s.SessionTokenFile) != "" }

var (
	regionShape = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)
	// nameShape is printable ASCII without the colon. A name that the API refuses would spoil a shared request.
	nameShape = regexp.MustCompile(`^[ -9;-~]{1,255}$`)
)

func isBaseURL(text string) bool {
	parsed, err := url.Parse(text)
	return err == nil && parsed.Host != "" && (parsed.Scheme == "http" || parsed.Scheme == "https")
}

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
	fault(s.Region != "" && !regionShape.MatchString(s.Region), "region", "want a region such as eu-west-1")
	fault((s.namesKey() || s.namesToken()) && s.Auth != "" && s.Auth != byAccessKey, "auth", "the account also names an access key, which would not be used")
	fault(s.RoleARN != "" && s.Auth != byWebIdentity, "roleARN", "needs auth: webIdentity")
	fault(s.WebIdentityTokenFile != "" && s.Auth != byWebIdentity, "webIdentityTokenFile", "needs auth: webIdentity")
	fault(s.STSEndpoint != "" && s.Auth != byWebIdentity, "stsEndpoint", "needs auth: webIdentity")
	fault(s.STSEndpoint != "" && !isBaseURL(s.STSEndpoint), "stsEndpoint", "want a URL such as https://sts.eu-west-1.amazonaws.com")
	fault(s.EC2Endpoint != "" && !isBaseURL(s.EC2Endpoint), "ec2Endpoint", "want a URL such as https://ec2.eu-west-1.amazonaws.com")
	fault(s.EKSEndpoint != "" && !isBaseURL(s.EKSEndpoint), "eksEndpoint", "want a URL such as https://eks.eu-west-1.amazonaws.com")
	return faults
}

type spec struct {
	Name    string `json:"autoScalingGroup"`
	Protect bool   `json:"scaleInProtection"`
	Adopt   bool   `json:"adoptProtection"`
}

const wantName = "want an Auto Scaling group's name, not its ARN: up to 255 printable ASCII characters, with no colon"

func specOf(values providers.Values) (spec, error) {
	s := spec{Protect: true}
	if err := values.Decode(&s); err != nil {
		return s, err
	}
	if !nameShape.MatchString(s.Name) {
		return s, providers.Errorf(providers.Permanent, "autoScalingGroup: %s", wantName)
	}
	return s, nil
}

func checkSpec(values providers.Values) []providers.Fault {
	if s, _ := specOf(values); values["autoScalingGroup"] != nil && !nameShape.MatchString(s.Name) {
		return []providers.Fault{{Field: "autoScalingGroup", Message: wantName}}
	}
	return nil
}

type provider struct {
	region     string
	settleTime time.Duration
	client     *autoscaling.Client
	identity   *identity
	transport  http.RoundTripper
	// endpoints are those of EC2 and EKS, and answers has the last one to each query of them.
	endpoints map[string]string
	answers   sync.Map

	groups kit.Coalescer[string, *description]
	doubts doubts
}

// open builds the client by hand. The SDK's loader would bring shared files and a chain that ends at the metadata service.
func open(account providers.Account) (providers.Provider, error) {
	var s settings
	if err := account.Values.Decode(&s); err != nil {
		return nil, err
	}
	if account.Endpoint != "" && !isBaseURL(account.Endpoint) {
		return nil, providers.Errorf(providers.Permanent, "the endpoint must be a URL such as https://autoscaling.eu-west-1.amazonaws.com")
	}
	s.Region = cmp.Or(s.Region, kit.Env("AWS_REGION", "AWS_DEFAULT_REGION"))
	sender := wholeReplies{kit.Transport(account)}
	return &provider{
		region:     s.Region,
		settleTime: account.SettleTime,
		identity:   newIdentity(s, sender),
		transport:  sender.transport,
		endpoints:  map[string]string{"ec2": cmp.Or(s.EC2Endpoint, account.Endpoint), "eks": cmp.Or(s.EKSEndpoint, account.Endpoint)},
		client: autoscaling.New(autoscaling.Options{
			Region: s.Region, BaseEndpoint: optional(account.Endpoint), HTTPClient: sender, Retryer: aws.NopRetryer{}, HTTPSignerV4: forgetfulSigner{},
		}),
	}, nil
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
