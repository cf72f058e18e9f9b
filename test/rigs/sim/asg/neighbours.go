package asg

import (
	"cmp"
	"encoding/json"
	"encoding/xml"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// This file has as much of EC2 and EKS as describes a group's instances. They share Auto Scaling's address.

const (
	ec2Version        = "2016-11-15"
	describeNodegroup = "DescribeNodegroup"
	// ArmImage is the one image that is not for x86.
	ArmImage = "ami-0a64"
)

// NodeGroup is a managed node group of EKS.
type NodeGroup struct {
	Name         string            `json:"nodegroupName"`
	Version      string            `json:"version,omitempty"`
	AMIType      string            `json:"amiType,omitempty"`
	CapacityType string            `json:"capacityType,omitempty"`
	DiskSize     int               `json:"diskSize,omitempty"`
	Labels       map[string]string `json:"labels,omitempty"`
	Taints       []Taint           `json:"taints,omitempty"`
	Tags         map[string]string `json:"tags,omitempty"`
}

// Taint spells its effect as EKS does: NO_SCHEDULE.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"`
}

// Manage makes a group that of a managed node group, with the tags that EKS gives it.
func (c *Cloud) Manage(name, cluster string, managed NodeGroup) {
	c.with(name, func(g *group) {
		g.tags["eks:cluster-name"], g.tags["eks:nodegroup-name"] = cluster, managed.Name
		c.nodeGroups["/clusters/"+cluster+"/node-groups/"+managed.Name] = managed
	})
}

// Deny takes away the permission for these actions of EC2 and EKS, and gives back that for the others.
func (c *Cloud) Deny(actions ...string) { c.locked(func() { c.denied = actions }) }

func isEKS(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/clusters/") }

func (c *Cloud) serveEKS(w http.ResponseWriter, r *http.Request) {
	managed, found := c.nodeGroups[r.URL.Path]
	refused := c.authenticate(r, nil, "eks")
	switch {
	case refused != nil:
	case slices.Contains(c.denied, describeNodegroup):
		refused = forbidden("AccessDeniedException", "User is not authorized to perform: eks:"+describeNodegroup)
	case !found:
		refused = &refusal{status: http.StatusNotFound, Code: "ResourceNotFoundException", Message: "No node group found"}
	default:
		_ = json.NewEncoder(w).Encode(map[string]NodeGroup{"nodegroup": managed})
		return
	}
	w.Header().Set("X-Amzn-Errortype", refused.Code+":http://internal.amazon.com/coral/")
	w.WriteHeader(refused.status)
	_ = json.NewEncoder(w).Encode(map[string]string{"message": refused.Message})
}

type typeXML struct {
	Architectures []string `xml:"processorInfo>supportedArchitectures>item"`
	CPUs          int      `xml:"vCpuInfo>defaultVCpus"`
	MemoryMiB     int      `xml:"memoryInfo>sizeInMiB"`
	GPUs          int      `xml:"gpuInfo>gpus>item>count,omitempty"`
}

var instanceTypes = map[string]typeXML{
	instanceType:  {[]string{"x86_64"}, 2, 8192, 0},
	"c7g.xlarge":  {[]string{"arm64"}, 4, 8192, 0},
	"g6.xlarge":   {[]string{"x86_64"}, 4, 16384, 1},
	"g6.12xlarge": {[]string{"x86_64"}, 48, 196608, 4},
}

// Requirements stand in a launch template in place of an instance type.
type Requirements struct {
	MinCPUs         int      `xml:"vCpuCount>min"`
	MinMemoryMiB    int      `xml:"memoryMiB>min"`
	MinAccelerators int      `xml:"acceleratorCount>min"`
	Accelerators    []string `xml:"acceleratorTypeSet>item"`
	Makers          []string `xml:"acceleratorManufacturerSet>item"`
}

type launchXML struct {
	Image        string        `xml:"imageId,omitempty"`
	InstanceType string        `xml:"instanceType,omitempty"`
	Requirements *Requirements `xml:"instanceRequirements"`
}

type ec2Reply struct {
	XMLName      xml.Name
	Type         *typeXML   `xml:"instanceTypeSet>item"`
	Launch       *launchXML `xml:"launchTemplateVersionSet>item>launchTemplateData"`
	Architecture string     `xml:"imagesSet>item>architecture,omitempty"`
}

func (c *Cloud) serveEC2(w http.ResponseWriter, r *http.Request, form url.Values, body []byte) {
	reply, refused := c.answerEC2(form)
	if refused = cmp.Or(c.authenticate(r, body, "ec2"), refused); refused != nil {
		write(w, refused.status, struct {
			XMLName xml.Name `xml:"Response"`
			Error   *refusal `xml:"Errors>Error"`
		}{Error: refused})
		return
	}
	reply.XMLName = xml.Name{Space: "http://ec2.amazonaws.com/doc/" + ec2Version + "/", Local: form.Get("Action") + "Response"}
	write(w, http.StatusOK, reply)
}

func (c *Cloud) answerEC2(form url.Values) (ec2Reply, *refusal) {
	action, code := form.Get("Action"), "InvalidAction"
	if slices.Contains(c.denied, action) {
		return ec2Reply{}, forbidden("UnauthorizedOperation", "You are not authorized to perform this operation.")
	}
	switch action {
	case "DescribeInstanceTypes":
		if found, known := instanceTypes[form.Get("InstanceType.1")]; known {
			return ec2Reply{Type: &found}, nil
		}
		code = "InvalidInstanceType"
	case "DescribeImages":
		if form.Get("ImageId.1") == ArmImage {
			return ec2Reply{Architecture: "arm64"}, nil
		}
		return ec2Reply{Architecture: "x86_64"}, nil
	case "DescribeLaunchTemplateVersions":
		if source, found := c.source(func(s Source) bool {
			return s.TemplateID == form.Get("LaunchTemplateId") && cmp.Or(s.Version, "$Default") == form.Get("LaunchTemplateVersion.1")
		}); found {
			return ec2Reply{Launch: &launchXML{source.Image, source.instanceType(), source.Requirements}}, nil
		}
		code = "InvalidLaunchTemplateId.NotFound"
	}
	return ec2Reply{}, &refusal{status: http.StatusBadRequest, Code: code, Message: "The request names something that does not exist."}
}

func (c *Cloud) source(matches func(Source) bool) (Source, bool) {
	for g := range maps.Values(c.groups) {
		if matches(g.source) {
			return g.source, true
		}
	}
	return Source{}, false
}

func (s Source) instanceType() string {
	if s.Requirements != nil {
		return ""
	}
	return cmp.Or(s.InstanceType, instanceType)
}

type configurationXML struct {
	InstanceType string `xml:"member>InstanceType"`
}

func (c *Cloud) describeConfigurations(form url.Values) (result, *refusal) {
	source, found := c.source(func(s Source) bool { return s.Configuration == form.Get("LaunchConfigurationNames.member.1") })
	if !found {
		return result{}, nil
	}
	return result{Configuration: &configurationXML{source.instanceType()}}, nil
}
