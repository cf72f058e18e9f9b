package ec2_test

import (
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/ec2"
	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestFaultsAreFoundOffline(t *testing.T) {
	t.Parallel()
	driver := ec2.Driver()
	check := func(find func(providers.Values) []providers.Fault, cases map[string]string) {
		for values, want := range cases {
			mentions(t, find(with(t, providers.Values{}, values)), want)
		}
	}
	check(driver.CheckSpec, map[string]string{
		`{"launchTemplateVersion": "$Latest", "instanceTypes": ["u-6tb1.metal"], "subnets": ["subnet-0a1b"]}`: "[]",

		`{"launchTemplateVersion": "latest"}`:                 `launchTemplateVersion "latest": want`,
		`{"instanceTypes": ["c7i.large, c6i.large"]}`:         "want an instance type",
		`{"subnets": ["private"]}`:                            "want a subnet's id",
		`{"subnets": ["subnet-a", "subnet-a"]}`:               "named twice",
		`{"tags": {"scaler:group": "other"}}`:                 "reserved",
		`{"tags": {"": "x"}}`:                                 "want a key",
		`{"cloudInit": "a", "cloudInitFile": "b"}`:            "not both",
		`{"cloudInitFile": "/no/such/file"}`:                  "cannot read",
		`{"cloudInit": "` + strings.Repeat("x", 16385) + `"}`: "16 KiB",
	})
	check(driver.CheckAccount, map[string]string{
		`{"clusterName": "blue*"}`:                           "clusterName want",
		`{"interruptionQueue": "arn:aws:sqs:eu-west-1:1:q"}`: "want the queue's URL",
		`{"sqsEndpoint": "sqs"}`:                             "sqsEndpoint want a URL",
		`{"region": "EU"}`:                                   "want a region",
	})
}

func TestTheTemplatePromisesTheLeastOfTheTypes(t *testing.T) {
	r := newRig(t)
	template := func(changes string) providers.Template {
		r.respec(changes)
		found, err := r.provider.(providers.Templater).Template(t.Context(), r.group)
		proctest.Must(t, err)
		return found
	}
	equal(t, "one type", template(`{"instanceTypes": ["g5.xlarge"], "subnets": ["subnet-b", "subnet-a"]}`), providers.Template{
		InstanceType: "g5.xlarge", MilliCPU: 4000, MemoryBytes: 16 << 30, GPU: 1, Pods: 110, Labels: map[string]string{
			"kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux", "node.kubernetes.io/instance-type": "g5.xlarge",
			"topology.kubernetes.io/region": "eu-west-1", "topology.kubernetes.io/zone": "eu-west-1b", "topology.ebs.csi.aws.com/zone": "eu-west-1b",
		},
	})
	mixed := template(`{"instanceTypes": ["g5.xlarge", "c6i.large"]}`)
	equal(t, "two types", []int64{mixed.MilliCPU, mixed.MemoryBytes, mixed.GPU}, []int64{2000, 4 << 30, 0})
	equal(t, "the launch template's type", template(`{"instanceTypes": []}`).InstanceType, "c7i.large")

	r.Deny("DescribeSubnets")
	partial := template(`{"instanceTypes": ["c7g.large"]}`)
	equal(t, "the architecture", partial.Labels["kubernetes.io/arch"], "arm64")
	mentions(t, partial.Faults, "DescribeSubnets")
}

func TestCheckWarnsOfMixedArchitecturesAndOfSpotWithoutAQueue(t *testing.T) {
	r := newRig(t)
	check := func() []string {
		warnings, err := r.provider.(providers.Checker).Check(t.Context(), r.group)
		proctest.Must(t, err)
		return warnings
	}
	equal(t, "warnings", check(), nil)
	r.respec(`{"instanceTypes": ["c7i.large", "c7g.large"]}`)
	r.reopen(`{"interruptionQueue": ""}`)
	mentions(t, check(), "c7i.large and c7g.large differ in architecture")
	mentions(t, check(), "no interruptionQueue")
}

func TestCheckNamesWhatEC2DoesNotHave(t *testing.T) {
	r := newRig(t)
	for changes, want := range map[string]string{
		`{"launchTemplateVersion": "7"}`: "version 7", `{"instanceTypes": ["c7i.large", "c0.large"]}`: "c0.large", `{"subnets": ["subnet-z"]}`: "subnet-z",
	} {
		_, err := r.provider.(providers.Checker).Check(t.Context(), providers.Group{Name: "web", Spec: with(t, r.group.Spec, changes)})
		equal(t, changes, providers.KindOf(err), providers.Permanent)
		mentions(t, err, want)
	}
}
