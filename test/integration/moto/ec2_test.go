//go:build integration

package moto

import (
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/ec2"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/rigs/proctest"
)

// customer is not the account of the worker's own key, so nothing in it can be reached without the assumed role.
const customer = "111122223333"

// query sends an action with its pairs of keys and values, and returns the text of each element of a name in the reply.
func (c console) query(service, action, element string, pairs ...string) (texts []string) {
	c.t.Helper()
	form := url.Values{"Action": {action}}
	for pair := range slices.Chunk(pairs, 2) {
		form.Set(pair[0], pair[1])
	}
	for _, match := range regexp.MustCompile("<"+element+">([^<]*)<").FindAllStringSubmatch(c.post(service, "/", "application/x-www-form-urlencoded", form.Encode()), -1) {
		texts = append(texts, match[1])
	}
	return texts
}

func (c console) running(filter, value string) []string {
	c.t.Helper()
	return c.query("ec2", "DescribeInstances", "instanceId",
		"Filter.1.Name", "instance-state-name", "Filter.1.Value.1", "running", "Filter.2.Name", filter, "Filter.2.Value.1", value)
}

func deployFile(t *testing.T, name string) string {
	text, err := os.ReadFile("../../../deploy/aws/" + name)
	proctest.Must(t, err)
	return string(text)
}

// moto ignores client tokens, so that a launch happens once is left to our own simulator.
func testEC2(t *testing.T, c console) {
	c.headers.Set("X-Moto-Account-Id", customer)
	// moto checks a policy's grammar, and does not enforce it.
	c.query("iam", "CreatePolicy", "Arn", "PolicyName", "scaler-ec2", "PolicyDocument", deployFile(t, "ec2-policy.json"))
	c.query("cloudformation", "CreateStack", "StackId", "StackName", "scaler", "TemplateBody", deployFile(t, "interruption-queue.yaml"))
	queue := c.query("cloudformation", "DescribeStacks", "OutputValue", "StackName", "scaler")[0]
	subnet := c.query("ec2", "DescribeSubnets", "subnetId")[0]
	c.query("ec2", "CreateLaunchTemplate", "launchTemplateId",
		"LaunchTemplateName", "runner", "LaunchTemplateData.ImageId", "ami-12c6146b", "LaunchTemplateData.InstanceType", "t3.large")
	stranger := c.query("ec2", "RunInstances", "instanceId", "ImageId", "ami-12c6146b", "MinCount", "1", "MaxCount", "1")[0]

	w := worker{t: t, Env: scalertest.Start(t, scalertest.Options{Drivers: []providers.Driver{ec2.Driver()}, Config: fmt.Sprintf(`
defaults: {max: 10, pollInterval: 200ms, resyncInterval: 300ms, soldOutTime: 1s, drain: {via: none}}
accounts:
  moto: {provider: ec2, region: %s, endpoint: %q, stsEndpoint: %[2]q, sqsEndpoint: %[2]q, interruptionQueue: %[3]q, settleTime: %[4]s,
    accessKeyIDEnv: MOTO_KEY, secretAccessKeyEnv: MOTO_KEY, assumeRoleARN: "arn:aws:iam::%[5]s:role/scaler", externalID: agreed}
groups:
  steady: {account: moto, spec: {launchTemplate: runner, instanceTypes: [c5.large], subnets: [%[6]s]}}
  spot: {account: moto, spec: {launchTemplate: runner, instanceTypes: [c5.large, m5.large], subnets: [%[6]s], market: spot}}
  lost: {account: moto, spec: {launchTemplate: lost, instanceTypes: [c5.large], subnets: [%[6]s]}}
`, region, c.url, queue, settleTime, customer, subnet)})}

	added := w.do("steady", events.Request{ID: "grow", Action: events.Add, Count: 3}, "").Added
	ids := c.running("tag:scaler:group", "steady")
	if len(ids) != 3 || len(added) != 3 || !slices.Contains(ids, added[0].ID) || added[0].InstanceType != "c5.large" || added[0].CreatedAt.IsZero() {
		t.Fatalf("added %+v, and EC2 has %v", added, ids)
	}
	w.do("steady", events.Request{ID: "empty", Action: events.Set, Size: 0}, "")
	if ids := c.running("image-id", "ami-12c6146b"); !slices.Equal(ids, []string{stranger}) {
		t.Fatalf("%v are left, want only the stranger's %s", ids, stranger)
	}
	if message := w.do("lost", events.Request{ID: "grow", Action: events.Add, Count: 1}, events.ProviderError).Message; !strings.Contains(message, "LaunchTemplate") {
		t.Errorf("a missing launch template failed with %q", message)
	}

	warned := w.do("spot", events.Request{ID: "job", Action: events.Claim, Name: "job", Count: 1}, "").Nodes[0].ID
	detail := fmt.Sprintf(`{"instance-id":%q,"instance-action":"terminate"}`, warned)
	c.headers.Set("X-Amz-Target", "AWSEvents.PutEvents")
	c.post("events", "/", "application/x-amz-json-1.1", fmt.Sprintf(`{"Entries":[{"Source":"aws.ec2","DetailType":"EC2 Spot Instance Interruption Warning","Detail":%q}]}`, detail))
	c.headers.Del("X-Amz-Target")
	// moto takes no instance back, so only the warning can have moved the worker.
	err := proctest.Until(proctest.Context(t), func() bool {
		ids = c.running("tag:scaler:group", "spot")
		return len(ids) == 1 && ids[0] != warned
	})
	if err != nil {
		t.Fatalf("after a warning for %s, the group has %v", warned, ids)
	}
}
