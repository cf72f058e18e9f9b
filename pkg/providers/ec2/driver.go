// Package ec2 drives single instances of Amazon EC2, on demand or Spot, with no Auto Scaling group.
//
// A group is the instances that carry its tags. They are made by instant fleets, whose client tokens come from the
// step, so a repeat cannot make them twice.
package ec2

import (
	"cmp"
	"regexp"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/internal/awsauth"
	"github.com/scaler/scaler/pkg/providers/internal/memory"
)

// Driver returns the driver named "ec2".
func Driver() providers.Driver {
	return providers.Driver{
		Name: "ec2",
		Open: open,
		Can:  &providers.Capabilities{NamesMachines: true, TakesKey: true, OwnUserData: true},
		AccountFields: append(awsauth.Fields(),
			providers.Field{Name: "clusterName", Type: providers.String, Locates: true,
				Help: "Keeps installations in one AWS account apart: members carry the tag " + clusterTag + " with this value. Without it, they lack that tag."},
			providers.Field{Name: "interruptionQueue", Type: providers.String, Help: "The URL of the SQS queue that gets EC2's Spot interruption warnings."},
			providers.Field{Name: "sqsEndpoint", Type: providers.String, Help: "The base URL of SQS. The default is endpoint, or else the region's own."},
		),
		SpecFields: []providers.Field{
			{Name: "launchTemplate", Type: providers.String, Required: true, Machine: true, Help: "The launch template's name or id."},
			{Name: "launchTemplateVersion", Type: providers.String, Machine: true, Help: "A version's number, $Latest or $Default. The default is $Default."},
			{Name: "instanceTypes", Type: providers.Strings, Machine: true, Help: "The types to choose among. The default is the launch template's."},
			{Name: "subnets", Type: providers.Strings, Machine: true, Help: "The ids of the subnets to choose among. The default is the launch template's."},
			{Name: "market", Type: providers.String, OneOf: []string{onDemand, spot}, Machine: true, Help: "How instances are bought. The default is onDemand."},
			{Name: "cloudInit", Type: providers.String, Private: true, Machine: true, UserData: true,
				Help: "The user data, as plain text of up to 16 KiB. It replaces the launch template's."},
			{Name: "cloudInitFile", Type: providers.Path, Private: true, Machine: true, UserData: true, Help: "The file that holds cloudInit."},
			{Name: "tags", Type: providers.StringMap, Help: "Further tags for new instances."},
		},
		CheckAccount: checkAccount,
		CheckSpec:    checkSpec,
		Cloud:        true,
		// The tightest action is CreateFleet, at 5 a second after 50. The smaller burst allows for calls that bunch on their way.
		RateLimit: providers.RateLimit{PerSecond: 5, Burst: 40},
	}
}

type settings struct {
	ClusterName string `json:"clusterName"`
	Queue       string `json:"interruptionQueue"`
	SQSEndpoint string `json:"sqsEndpoint"`
}

var clusterShape = regexp.MustCompile(`^[\w.-]{0,63}$`)

func checkAccount(values providers.Values) []providers.Fault {
	faults := awsauth.Check(values)
	var s settings
	// A value of the wrong type is reported from its Field.
	if values.Decode(&s) != nil {
		return faults
	}
	if !clusterShape.MatchString(s.ClusterName) {
		faults = append(faults, providers.Fault{Field: "clusterName", Message: "want up to 63 letters, digits and _.-"})
	}
	if s.Queue != "" && !awsauth.IsBaseURL(s.Queue) {
		faults = append(faults, providers.Fault{
			Field: "interruptionQueue", Message: "want the queue's URL, not its name or ARN: such as https://sqs.eu-west-1.amazonaws.com/111122223333/scaler",
		})
	}
	return append(faults, awsauth.CheckEndpoint("sqs", s.SQSEndpoint)...)
}

type provider struct {
	settings
	settleTime time.Duration
	// The queue has a session of its own, which draws nothing from the account's budget.
	session, queueSession *awsauth.Session
	client                *ec2.Client
	queue                 *sqs.Client

	steps memory.Map[string, *stepEntry]
	// awaited has the instances that were made or seen pending, and not yet seen running: by id, since when.
	awaited memory.Map[string, time.Time]
	// guarded has the instances whose termination was refused lately. No list shows that protection.
	guarded  memory.Map[string, struct{}]
	versions memory.Map[templateRef, versionRead]
	prices   memory.Map[types.InstanceType, priceList]
	// proven holds the names of the groups that have been seen to have instances, or a launch template.
	proven sync.Map
}

func open(account providers.Account) (_ providers.Provider, err error) {
	p := &provider{settleTime: account.SettleTime}
	if err := account.Values.Decode(&p.settings); err != nil {
		return nil, err
	}
	if p.session, err = awsauth.Open(account, "ec2", kinds); err != nil {
		return nil, err
	}
	p.client = ec2.New(ec2.Options{
		Region: p.session.Region, BaseEndpoint: awsauth.Optional(account.Endpoint), HTTPClient: p.session.HTTP,
		Retryer: aws.NopRetryer{}, HTTPSignerV4: awsauth.Signer{},
	})
	account.Gate, account.Endpoint = nil, cmp.Or(p.SQSEndpoint, account.Endpoint)
	if p.queueSession, err = awsauth.Open(account, "sqs", kinds); err != nil {
		return nil, err
	}
	p.queue = sqs.New(sqs.Options{
		Region: p.session.Region, BaseEndpoint: awsauth.Optional(account.Endpoint), HTTPClient: p.queueSession.HTTP,
		Retryer: aws.NopRetryer{}, HTTPSignerV4: awsauth.Signer{},
	})
	return p, nil
}
