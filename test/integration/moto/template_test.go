//go:build integration

package moto

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/scaler/scaler/pkg/providers"
	provider "github.com/scaler/scaler/pkg/providers/aws"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// post calls a service that we have no SDK for. moto reads the service from the signature, and does not check it.
func (c console) post(service, path, contentType, body string) string {
	c.t.Helper()
	request, err := http.NewRequestWithContext(c.t.Context(), http.MethodPost, c.url+path, strings.NewReader(body))
	proctest.Must(c.t, err)
	request.Header = c.headers.Clone()
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential="+dummy+"/20260101/"+region+"/"+service+"/aws4_request, SignedHeaders=host, Signature=0")
	response, err := http.DefaultClient.Do(request)
	proctest.Must(c.t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		c.t.Fatalf("%s %s: %s: %s %v", service, path, response.Status, reply, err)
	}
	return string(reply)
}

func testTemplate(t *testing.T, c console) {
	c.post("ec2", "/", "application/x-www-form-urlencoded", "Action=CreateLaunchTemplate&Version=2016-11-15&LaunchTemplateName=gpu"+
		"&LaunchTemplateData.InstanceType=g5g.16xlarge&LaunchTemplateData.ImageId=ami-12c6146b")
	c.post("eks", "/clusters", "application/json", `{"name": "prod", "roleArn": "arn:aws:iam::123456789012:role/eks", "resourcesVpcConfig": {}}`)
	c.post("eks", "/clusters/prod/node-groups", "application/json", `{"nodegroupName": "gpu", "nodeRole": "arn:aws:iam::123456789012:role/node",
		"subnets": ["subnet-1"], "capacityType": "SPOT", "labels": {"team": "ml"}, "taints": [{"key": "gpu", "value": "yes", "effect": "NO_SCHEDULE"}]}`)
	tag := func(key, value string) types.Tag {
		return types.Tag{Key: &key, Value: &value, PropagateAtLaunch: aws.Bool(false)}
	}
	_, err := c.CreateAutoScalingGroup(t.Context(), &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: aws.String("gpu"), AvailabilityZones: []string{region + "a"}, MinSize: aws.Int32(0), MaxSize: aws.Int32(1),
		LaunchTemplate: &types.LaunchTemplateSpecification{LaunchTemplateName: aws.String("gpu"), Version: aws.String("$Latest")},
		Tags:           []types.Tag{tag("eks:cluster-name", "prod"), tag("eks:nodegroup-name", "gpu")},
	})
	proctest.Must(t, err)

	p, err := provider.Driver().Open(providers.Account{
		Endpoint: c.url, Values: simkit.Values(map[string]string{"region": region, "accessKeyIDEnv": "MOTO_KEY", "secretAccessKeyEnv": "MOTO_KEY"}),
	})
	proctest.Must(t, err)
	got, err := p.(providers.Templater).Template(proctest.Context(t), providers.Group{Name: "gpu", Spec: simkit.Values(map[string]string{"autoScalingGroup": "gpu"})})
	proctest.Must(t, err)
	if got.MilliCPU != 64000 || got.MemoryBytes != 128<<30 || got.GPU != 2 || got.Labels["kubernetes.io/arch"] != "arm64" || len(got.Faults) > 0 ||
		got.Labels["team"] != "ml" || got.Labels["eks.amazonaws.com/capacityType"] != "SPOT" || !slices.Equal(got.Taints, []string{"gpu=yes:NoSchedule"}) {
		t.Errorf("the template is %+v", got)
	}
}
