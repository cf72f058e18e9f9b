package aws

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/internal/awsauth"
	"github.com/scaler/scaler/pkg/providers/kit"
)

// Auto Scaling answers a desired capacity below its count by terminating instances of its own choice, and has no
// conditional write. So every instance is protected from scale-in, which does not hinder terminating it by id.
// An instance has only the one flag, so the group's tags say whose it is.
const (
	// protectionTag says that the flags are scaler's, but for those listed under operatorTags.
	protectionTag = "scaler/protection"
	// operatorTags begins the keys of the tags that list the instances whose flags are somebody else's.
	operatorTags = "scaler/operator-protected"

	// idsPerTag is how many instance ids fit in a tag's 256 characters.
	idsPerTag = 12
	// maxProtected is how many instances one request may protect.
	maxProtected = 50
)

func (g *scalingGroup) guarded() bool {
	_, found := g.tag(protectionTag)
	return found
}

// operatorLists returns the ids under each of the operatorTags.
func (g *scalingGroup) operatorLists() map[string][]string {
	lists := map[string][]string{}
	for _, tag := range g.Tags {
		if key := aws.ToString(tag.Key); strings.HasPrefix(key, operatorTags) {
			lists[key] = instanceID.FindAllString(aws.ToString(tag.Value), -1)
		}
	}
	return lists
}

// operatorProtected returns the instances that somebody other than scaler protects.
func (g *scalingGroup) operatorProtected() map[string]bool {
	if g.Adopt {
		return nil
	}
	listed := map[string]bool{}
	for _, ids := range g.operatorLists() {
		for _, id := range ids {
			listed[id] = true
		}
	}
	allTheirs := !g.Protect || !g.guarded()
	theirs := map[string]bool{}
	for _, member := range g.members {
		if member.protected && (allTheirs || listed[member.id]) {
			theirs[member.id] = true
		}
	}
	return theirs
}

// guards tells whether the flags are scaler's to set. Whoever else has new instances born protected manages them.
func (g *scalingGroup) guards() bool {
	return g.Protect && (g.Adopt || g.guarded() || !aws.ToBool(g.NewInstancesProtectedFromScaleIn))
}

// protectionWarnings say which flags keep instances that scaler would remove.
func (g *scalingGroup) protectionWarnings() []string {
	const remedy = ". If nothing else manages that flag, set adoptProtection: true in the spec"
	switch {
	case !g.Adopt && !g.guards() && aws.ToBool(g.NewInstancesProtectedFromScaleIn):
		return []string{fmt.Sprintf("new instances of Auto Scaling group %q are born protected from scale-in, so they stay when they are no longer needed", g.Name) + remedy}
	case g.Protect && len(g.operatorProtected()) > 0:
		return []string{fmt.Sprintf("Auto Scaling group %q has instances that somebody else protected from scale-in, which are never removed", g.Name) + remedy}
	}
	return nil
}

// guard protects the group's present and future instances. The tags go first, so that after a crash no flag of
// scaler's is taken for an operator's. On a group that is guarded already it makes no request.
func (p *provider) guard(ctx context.Context, g *scalingGroup) error {
	if !g.guards() {
		return nil
	}
	var exposed []string
	for _, member := range g.members {
		if !member.protected && (member.lifecycle == types.LifecycleStateInService || member.standby()) {
			exposed = append(exposed, member.id)
		}
	}
	if tags := g.ownershipTags(exposed); len(tags) > 0 {
		if err := p.setTags(ctx, g.Name, tags); err != nil {
			return err
		}
	}
	if !aws.ToBool(g.NewInstancesProtectedFromScaleIn) {
		input := &autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: &g.Name, NewInstancesProtectedFromScaleIn: aws.Bool(true)}
		if _, err := call(ctx, p, p.client.UpdateAutoScalingGroup, input); err != nil {
			return err
		}
	}
	for batch := range slices.Chunk(exposed, maxProtected) {
		input := &autoscaling.SetInstanceProtectionInput{AutoScalingGroupName: &g.Name, InstanceIds: batch, ProtectedFromScaleIn: aws.Bool(true)}
		_, err := call(ctx, p, p.client.SetInstanceProtection, input)
		if awsauth.RefusalOf(err).Code == codeValidation {
			// One of them has left service since the group was read.
			return kit.WithKind(providers.Busy, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ownershipTags returns the tags that must change before scaler sets the flags of the exposed instances.
func (g *scalingGroup) ownershipTags(exposed []string) map[string]string {
	tags := map[string]string{}
	lists := g.operatorLists()
	for key, ids := range lists {
		// The operator has lifted these flags.
		if kept := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return slices.Contains(exposed, id) }); len(kept) < len(ids) {
			tags[key] = strings.Join(kept, " ")
		}
	}
	if g.guarded() {
		return tags
	}
	tags[protectionTag] = "on"
	var found []string
	theirs := g.operatorProtected()
	for _, member := range g.members {
		if theirs[member.id] && !member.leaving() {
			found = append(found, member.id)
		}
	}
	number := 0
	for batch := range slices.Chunk(found, idsPerTag) {
		number++
		tags[fmt.Sprint(operatorTags, "-", number)] = strings.Join(batch, " ")
	}
	return tags
}
