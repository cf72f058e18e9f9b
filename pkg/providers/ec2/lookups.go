package ec2

import (
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

// versionLife is how late a list may notice a launch template's new version.
const versionLife = time.Minute

type versionRead struct {
	version types.LaunchTemplateVersion
	err     error
}

// recentVersion is version for a list, which must neither ask each time nor wait long.
func (p *provider) recentVersion(ctx context.Context, ref templateRef) (types.LaunchTemplateVersion, error) {
	read, current := p.versions.Get(ref)
	if !current {
		ctx, cancel := context.WithTimeout(ctx, asideTime)
		defer cancel()
		// A template that is missing is asked for again, as its owner is likely to be making it.
		if read.version, read.err = p.version(ctx, ref); read.err == nil || kit.IsKind(read.err, providers.Auth) {
			p.versions.Put(ref, read, versionLife)
		}
	}
	return read.version, read.err
}

func (p *provider) version(ctx context.Context, ref templateRef) (types.LaunchTemplateVersion, error) {
	input := &ec2.DescribeLaunchTemplateVersionsInput{Versions: []string{ref.Version}}
	input.LaunchTemplateName, input.LaunchTemplateId = ref.nameOrID()
	found, err := call(ctx, p, p.client.DescribeLaunchTemplateVersions, input)
	switch {
	case err != nil:
		return types.LaunchTemplateVersion{}, err
	case len(found.LaunchTemplateVersions) == 0:
		return types.LaunchTemplateVersion{}, providers.Errorf(providers.Permanent, "the launch template %s has no version %s", ref.Template, ref.Version)
	}
	return found.LaunchTemplateVersions[0], nil
}

// maxTypes is the most that DescribeInstanceTypes takes.
const maxTypes = 100

// typesOf describes the spec's types in its order, or else the launch template's.
func (p *provider) typesOf(ctx context.Context, s spec) (described []types.InstanceTypeInfo, err error) {
	var names []types.InstanceType
	for _, name := range s.Types {
		names = append(names, types.InstanceType(name))
	}
	if len(names) == 0 {
		version, err := p.version(ctx, s.templateRef)
		switch data := orZero(version.LaunchTemplateData); {
		case err != nil, data.InstanceRequirements != nil:
			return nil, err
		case data.InstanceType == "":
			return nil, providers.Errorf(providers.Permanent, "the launch template %s names no instance type: set instanceTypes", s.Template)
		default:
			names = append(names, data.InstanceType)
		}
	}
	for some := range slices.Chunk(names, maxTypes) {
		found, err := call(ctx, p, p.client.DescribeInstanceTypes, &ec2.DescribeInstanceTypesInput{InstanceTypes: some})
		if err != nil {
			return nil, err
		}
		for _, name := range some {
			at := slices.IndexFunc(found.InstanceTypes, func(info types.InstanceTypeInfo) bool { return info.InstanceType == name })
			if at < 0 {
				return nil, providers.Errorf(providers.Permanent, "the region has no instance type %s", name)
			}
			described = append(described, found.InstanceTypes[at])
		}
	}
	return described, nil
}

func (p *provider) subnetsOf(ctx context.Context, s spec) ([]types.Subnet, error) {
	if len(s.Subnets) == 0 {
		return nil, nil
	}
	found, err := call(ctx, p, p.client.DescribeSubnets, &ec2.DescribeSubnetsInput{SubnetIds: s.Subnets})
	return orZero(found).Subnets, err
}
