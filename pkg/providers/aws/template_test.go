package aws

import (
	"reflect"
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/sim/asg"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// template expects one fault for each phrase, in order, and returns the rest.
func (r *rig) template(faults ...string) providers.Template {
	r.t.Helper()
	template, err := r.p.Template(r.t.Context(), r.group)
	proctest.Must(r.t, err)
	if len(template.Faults) != len(faults) {
		r.t.Fatalf("the faults are %q, want %q", template.Faults, faults)
	}
	for i, phrase := range faults {
		if !strings.Contains(template.Faults[i], phrase) {
			r.t.Errorf("the fault %q lacks %q", template.Faults[i], phrase)
		}
	}
	template.Faults = nil
	return template
}

func (r *rig) hint(tags map[string]string) {
	for hint, value := range tags {
		r.SetTag(web, hintTags+hint, value)
	}
}

type size struct {
	instanceType, arch string
	cpus, gib, gpus    int64
}

func sizeOf(t providers.Template) size {
	return size{t.InstanceType, t.Labels["kubernetes.io/arch"], t.MilliCPU / 1000, t.MemoryBytes >> 30, t.GPU}
}

func TestTemplateOfAnEmptyGroupHasItsInstancesSize(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	gpus := &asg.Requirements{MinCPUs: 8, MinMemoryMiB: 4096, MinAccelerators: 2, Accelerators: []string{"gpu"}, Makers: []string{"nvidia"}}
	for name, c := range map[string]struct {
		source asg.Source
		want   size
	}{
		"launch template":      {asg.Source{TemplateID: "lt-1", Version: "$Latest", InstanceType: "g6.12xlarge"}, size{"g6.12xlarge", "amd64", 48, 192, 4}},
		"launch configuration": {asg.Source{Configuration: "old", InstanceType: "c7g.xlarge"}, size{"c7g.xlarge", "arm64", 4, 8, 0}},
		"overrides": {asg.Source{TemplateID: "lt-1", Overrides: []asg.Override{{InstanceType: "g6.xlarge"}, {InstanceType: "g5.xlarge"}}},
			size{"g6.xlarge", "amd64", 4, 16, 1}},
		"the template's requirements": {asg.Source{TemplateID: "lt-1", Image: "ami-1", Requirements: gpus}, size{"", "amd64", 8, 4, 2}},
		"the group's requirements": {asg.Source{TemplateID: "lt-1", Image: asg.ArmImage, Overrides: []asg.Override{{MinCPUs: new(2), MinMemoryMiB: new(1024)}}},
			size{"", "arm64", 2, 1, 0}},
	} {
		r.SetSource(web, c.source)
		equal(t, name, sizeOf(r.template()), c.want)
	}
}

func TestTemplateTakesTagsOverTheInstanceType(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.SetSource(web, asg.Source{TemplateID: "lt-1", InstanceType: "g6.12xlarge"})
	r.hint(map[string]string{
		"label/k8s.amazonaws.com/accelerator": "nvidia-l4", "taint/gpu": "true:NoSchedule", "taint/spot": ":NoExecute", "resources/cpu": "3500m",
		"resources/memory": "15Gi", "resources/nvidia.com/gpu": "1", "resources/ephemeral-storage": "100G", "resources/vpc.amazonaws.com/pod-eni": " 9 ",
	})
	want := providers.Template{
		InstanceType: "g6.12xlarge", MilliCPU: 3500, MemoryBytes: 15 << 30, GPU: 1, Pods: 110, Taints: []string{"gpu=true:NoSchedule", "spot=:NoExecute"},
		Labels: map[string]string{
			"k8s.amazonaws.com/accelerator": "nvidia-l4", "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64",
			"node.kubernetes.io/instance-type": "g6.12xlarge", "topology.kubernetes.io/region": "eu-west-1",
			"topology.kubernetes.io/zone": "eu-west-1a", "topology.ebs.csi.aws.com/zone": "eu-west-1a",
		},
		Resources: map[string]string{"ephemeral-storage": "100G", "vpc.amazonaws.com/pod-eni": "9"},
	}
	if got := r.template(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}

	r.hint(map[string]string{
		"autoscaling-options/scaledownunneededtime": "5m", "labels/team": "ml", "resources/a": "-1", "resources/b": "1e-999999999",
		"resources/pods": "many", "taint/c": "yes:NO_SCHEDULE", "taint/d": "NoSchedule", "taint/e:f": "x:NoSchedule",
	})
	got := r.template("scaledownunneededtime", "labels/team", "resources/a", "resources/b", "resources/pods", `taint/c" is left out`, "taint/d", "taint/e:f")
	if !reflect.DeepEqual(got, want) {
		t.Errorf("beside bad tags: got %+v, want %+v", got, want)
	}
}

func TestTemplateOfAManagedNodeGroup(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.hint(map[string]string{"label/team": "tagged", "taint/gpu": "true:NoSchedule", "resources/ephemeral-storage": "1Gi"})
	r.Manage(web, "prod", asg.NodeGroup{
		Name: "batch", Version: "1.34", AMIType: "AL2023_x86_64_STANDARD", CapacityType: "SPOT", DiskSize: 80, Labels: map[string]string{"team": "ml"},
		Taints: []asg.Taint{{Key: "gpu", Value: "true", Effect: "NO_SCHEDULE"}, {Key: "batch", Effect: "PREFER_NO_SCHEDULE"}},
		Tags:   map[string]string{hintTags + "resources/ephemeral-storage": "80Gi"},
	})
	got := r.template()
	for label, want := range map[string]string{
		"cluster-name": "prod", "nodegroup-name": "batch", "eks.amazonaws.com/nodegroup": "batch", "eks.amazonaws.com/capacityType": "SPOT",
		"team": "ml", "k8sVersion": "1.34", "amiType": "AL2023_x86_64_STANDARD", "diskSize": "80",
	} {
		equal(t, label, got.Labels[label], want)
	}
	equal(t, "taints", strings.Join(got.Taints, " "), "batch=:PreferNoSchedule gpu=true:NoSchedule")
	equal(t, "storage", got.Resources["ephemeral-storage"], "80Gi")

	for _, action := range []string{"DescribeLaunchTemplateVersions", "DescribeInstanceTypes", "DescribeNodegroup"} {
		r.Inject(simkit.Fault{Do: simkit.Fail, Name: action})
	}
	if again := r.template(); !reflect.DeepEqual(again, got) {
		t.Errorf("in an outage of EC2 and EKS: got %+v, want %+v", again, got)
	}
}

func TestTemplateWithOnlyThePermissionsOfAutoScaling(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Deny("DescribeLaunchTemplateVersions", "DescribeInstanceTypes", "DescribeNodegroup")
	r.hint(map[string]string{"resources/cpu": "2", "resources/memory": "7Gi"})
	equal(t, "empty", sizeOf(r.template("ec2:DescribeLaunchTemplateVersions: UnauthorizedOperation")), size{"", "", 2, 7, 0})

	r.grow(1, 1)
	r.Manage(web, "prod", asg.NodeGroup{Name: "batch"})
	got := r.template("ec2:DescribeLaunchTemplateVersions", "ec2:DescribeInstanceTypes", "eks:DescribeNodegroup: AccessDeniedException")
	equal(t, "with an instance", sizeOf(got), size{"m7i.large", "", 2, 7, 0})
	equal(t, "the node group", got.Labels["eks.amazonaws.com/nodegroup"], "batch")
}
