// Package aws drives the groups of Amazon EC2 Auto Scaling.
package aws

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/internal/awsauth"
	"github.com/scaler/scaler/pkg/providers/kit"
)

// Driver returns the provider named aws.
func Driver() providers.Driver {
	return providers.Driver{
		Name: "aws",
		Open: open,
		Can:  &providers.Capabilities{TakesKey: true, KeepsCount: true},
		AccountFields: slices.Concat(
			awsauth.Fields(),
			[]providers.Field{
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
	EC2Endpoint string `json:"ec2Endpoint"`
	EKSEndpoint string `json:"eksEndpoint"`
}

// nameShape is printable ASCII without the colon. A name that the API refuses would spoil a shared request.
var nameShape = regexp.MustCompile(`^[ -9;-~]{1,255}$`)

func checkAccount(values providers.Values) []providers.Fault {
	var s settings
	if err := values.Decode(&s); err != nil {
		return []providers.Fault{{Message: err.Error()}}
	}
	return slices.Concat(awsauth.Check(values), awsauth.CheckEndpoint("ec2", s.EC2Endpoint), awsauth.CheckEndpoint("eks", s.EKSEndpoint))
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
	session    *awsauth.Session
	settleTime time.Duration
	client     *autoscaling.Client
	transport  http.RoundTripper
	// endpoints are those of EC2 and EKS, and answers has the last one to each query of them.
	endpoints map[string]string
	answers   sync.Map

	groups kit.Coalescer[string, *description]
	doubts doubts
}

func open(account providers.Account) (providers.Provider, error) {
	var s settings
	if err := account.Values.Decode(&s); err != nil {
		return nil, err
	}
	session, err := awsauth.Open(account, "autoscaling", kinds)
	if err != nil {
		return nil, err
	}
	return &provider{
		session:    session,
		settleTime: account.SettleTime,
		transport:  kit.Transport(account),
		endpoints:  map[string]string{"ec2": cmp.Or(s.EC2Endpoint, account.Endpoint), "eks": cmp.Or(s.EKSEndpoint, account.Endpoint)},
		client: autoscaling.New(autoscaling.Options{
			Region: session.Region, BaseEndpoint: awsauth.Optional(account.Endpoint), HTTPClient: session.HTTP, Retryer: aws.NopRetryer{}, HTTPSignerV4: awsauth.Signer{},
		}),
	}, nil
}
