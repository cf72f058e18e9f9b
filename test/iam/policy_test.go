// Package iam holds deploy/aws to the ec2 provider. It reads the provider's source, which spares compiling the SDK.
package iam

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/sim/ec2"
)

type statement struct {
	Sid       string
	Action    []string
	Resource  json.RawMessage
	Condition struct{ Null map[string]string }
}

func readPolicy(t *testing.T) []statement {
	text, err := os.ReadFile("../../deploy/aws/ec2-policy.json")
	proctest.Must(t, err)
	var policy struct{ Statement []statement }
	proctest.Must(t, json.Unmarshal(text, &policy))
	return policy.Statement
}

// input matches the type that every call of the SDK's takes.
var input = regexp.MustCompile(`\b(ec2|sqs)\.(\w+?)(?:Batch)?Input\b`)

func TestThePolicyNamesExactlyTheActionsThatTheProviderCalls(t *testing.T) {
	// EC2 checks these two on behalf of CreateFleet.
	called := []string{"ec2:RunInstances", "ec2:CreateTags"}
	files, err := filepath.Glob("../../pkg/providers/ec2/*.go")
	proctest.Must(t, err)
	for _, file := range slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		source, err := os.ReadFile(file)
		proctest.Must(t, err)
		for _, match := range input.FindAllStringSubmatch(string(source), -1) {
			called = append(called, match[1]+":"+match[2])
		}
	}
	var allowed []string
	for _, s := range readPolicy(t) {
		allowed = append(allowed, s.Action...)
	}
	slices.Sort(called)
	slices.Sort(allowed)
	if called, allowed = slices.Compact(called), slices.Compact(allowed); !slices.Equal(called, allowed) {
		t.Errorf("the provider needs\n%q, and the policy allows\n%q", called, allowed)
	}
}

func TestInstancesAreLaunchedAndTerminatedOnlyWithOurTag(t *testing.T) {
	keys := map[string]string{"ec2:CreateFleet": "aws:RequestTag/", "ec2:RunInstances": "aws:RequestTag/", "ec2:TerminateInstances": "aws:ResourceTag/"}
	coversInstances := regexp.MustCompile(`:instance/|[":]\*(/\*)?"`)
	for _, s := range readPolicy(t) {
		for _, action := range s.Action {
			if key := keys[action]; key != "" && coversInstances.Match(s.Resource) && s.Condition.Null[key+ec2.GroupTag] != "false" {
				t.Errorf("%s allows %s without the tag %s", s.Sid, action, ec2.GroupTag)
			}
		}
	}
}
