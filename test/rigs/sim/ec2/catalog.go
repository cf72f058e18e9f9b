package ec2

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"time"
)

// What a launch gets if the fleet does not say.
const templateType, defaultSubnet = "c7i.large", "subnet-a"

var zones = map[string]string{"subnet-a": region + "a", "subnet-b": region + "b", "subnet-c": region + "c"}

type typeXML struct {
	Name         string `xml:"instanceType"`
	CPUs         int    `xml:"vCpuInfo>defaultVCpus"`
	MemoryMiB    int    `xml:"memoryInfo>sizeInMiB"`
	GPUs         int    `xml:"gpuInfo>gpus>item>count"`
	Architecture string `xml:"processorInfo>supportedArchitectures>item"`
	// price is that of Spot in the first zone, in thousandths of a dollar.
	price int
}

var instanceTypes = map[string]typeXML{
	"c7i.large":  {"c7i.large", 2, 4096, 0, "x86_64", 40},
	"c6i.large":  {"c6i.large", 2, 4096, 0, "x86_64", 36},
	"m7i.xlarge": {"m7i.xlarge", 4, 16384, 0, "x86_64", 90},
	"c7g.large":  {"c7g.large", 2, 4096, 0, "arm64", 30},
	"g5.xlarge":  {"g5.xlarge", 4, 16384, 1, "x86_64", 450},
}

// SpotPrice is the made-up cost of an hour of a type in a subnet's zone.
func SpotPrice(instanceType, subnet string) float64 {
	return float64(instanceTypes[instanceType].price+slices.Index(slices.Sorted(maps.Keys(zones)), subnet)) / 1000
}

type versionXML struct {
	ID     string `xml:"launchTemplateId"`
	Name   string `xml:"launchTemplateName"`
	Number int    `xml:"versionNumber"`
	Type   string `xml:"launchTemplateData>instanceType"`
}

type subnetXML struct {
	ID   string `xml:"subnetId"`
	Zone string `xml:"availabilityZone"`
	Free int    `xml:"availableIpAddressCount"`
}

type priceXML struct {
	Type    string `xml:"instanceType"`
	Product string `xml:"productDescription"`
	Zone    string `xml:"availabilityZone"`
	Price   string `xml:"spotPrice"`
	Since   string `xml:"timestamp"`
}

func (c *Cloud) findVersion(name, id, version string) (int, *refusal) {
	number, _ := strconv.Atoi(version)
	switch {
	case (name == "") == (id == ""), version == "":
		return 0, invalid("MissingParameter", "Name a version, and either the launch template's name or its id.")
	case id != "" && id != LaunchTemplateID:
		return 0, invalid("InvalidLaunchTemplateId.NotFound", "The specified launch template, with template ID %s, does not exist.", id)
	case name != "" && name != LaunchTemplate:
		return 0, invalid("InvalidLaunchTemplateName.NotFoundException", "The specified launch template, with template name %s, does not exist.", name)
	case version == "$Default", version == "$Latest":
		return c.version, nil
	case number < 1 || number > c.version:
		return 0, invalid("InvalidLaunchTemplateId.VersionNotFound", "Could not find launch template version %s.", version)
	}
	return number, nil
}

func (c *Cloud) describeVersions(form url.Values) (reply, *refusal) {
	number, refused := c.findVersion(form.Get("LaunchTemplateName"), form.Get("LaunchTemplateId"), form.Get("LaunchTemplateVersion.1"))
	return reply{Versions: &set[versionXML]{[]versionXML{{LaunchTemplateID, LaunchTemplate, number, templateType}}}}, refused
}

func (*Cloud) describeTypes(form url.Values) (reply, *refusal) {
	found := &set[typeXML]{}
	for _, name := range texts(form, "InstanceType") {
		if instanceTypes[name].CPUs == 0 {
			return reply{}, invalid("InvalidInstanceType", "The following supplied instance types do not exist: [%s]", name)
		}
		found.Items = append(found.Items, instanceTypes[name])
	}
	return reply{Types: found}, nil
}

func (*Cloud) describeSubnets(form url.Values) (reply, *refusal) {
	found := &set[subnetXML]{}
	for _, id := range texts(form, "SubnetId") {
		if zones[id] == "" {
			return reply{}, invalid("InvalidSubnetID.NotFound", "The subnet ID '%s' does not exist", id)
		}
		found.Items = append(found.Items, subnetXML{id, zones[id], 4091})
	}
	return reply{Subnets: found}, nil
}

func (*Cloud) describePrices(form url.Values) (reply, *refusal) {
	found, since := &set[priceXML]{}, time.Now().Add(-time.Hour).UTC().Format(time.RFC3339)
	for _, name := range texts(form, "InstanceType") {
		for subnet, zone := range zones {
			found.Items = append(found.Items, priceXML{name, "Linux/UNIX", zone, fmt.Sprintf("%f", SpotPrice(name, subnet)), since})
		}
	}
	return reply{Prices: found}, nil
}
