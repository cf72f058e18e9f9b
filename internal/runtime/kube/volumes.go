package kube

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// withoutAttachments says what a user lacks who may not read about volumes.
const withoutAttachments = "a drain waits only for the volumes in its Node's status, which may still be detaching when they leave it; " +
	"docs/kubernetes.md has the ClusterRole"

// attachedVolume names a volume that has yet to detach from a Node whose work is gone, if there is one. A machine that
// is deleted with it can keep the volume from its pod's next Node for minutes. The volumes of pods that stay never detach.
func (c *Cluster) attachedVolume(ctx context.Context, server api, node *corev1.Node, staying []*corev1.Pod) (string, error) {
	// The status needs no further permission, and has the volumes that no CSI driver serves. Its names are the
	// drivers' own and match no pod's, so they can only be counted.
	claims, inline := volumesOf(staying)
	if listed := node.Status.VolumesAttached; len(listed) > len(claims)+inline {
		return string(listed[0].Name), nil
	}
	volume, err := c.unclaimedAttachment(ctx, server, node.Name, claims)
	if apierrors.IsForbidden(err) {
		c.lacksVolumeAccess.Do(func() { c.Log.Warn().Err(err).Msg(withoutAttachments) })
		return "", nil
	}
	return volume, err
}

func (c *Cluster) unclaimedAttachment(ctx context.Context, server api, node string, claims map[claim]bool) (string, error) {
	// The API cannot select these by Node, so drains share each list.
	byNode, err := c.attachments.Do(ctx, struct{}{}, server.volumesByNode)
	volumes := slices.Clone(byNode[node])
	if err != nil || len(volumes) == 0 {
		return "", err
	}
	for claim := range claims {
		bound, err := server.boundVolume(ctx, claim)
		if err != nil && !apierrors.IsNotFound(err) {
			return "", err
		}
		volumes = slices.DeleteFunc(volumes, func(volume string) bool { return volume == bound })
	}
	if len(volumes) == 0 {
		return "", nil
	}
	return volumes[0], nil
}

// claim names a PersistentVolumeClaim.
type claim struct{ namespace, name string }

// volumesOf returns the pods' claims, and counts their other volumes of the kinds that are attached.
func volumesOf(pods []*corev1.Pod) (claims map[claim]bool, inline int) {
	claims = map[claim]bool{}
	for _, pod := range pods {
		for _, v := range pod.Spec.Volumes {
			switch {
			case v.PersistentVolumeClaim != nil:
				claims[claim{pod.Namespace, v.PersistentVolumeClaim.ClaimName}] = true
			case v.Ephemeral != nil:
				claims[claim{pod.Namespace, pod.Name + "-" + v.Name}] = true
			case v.ISCSI != nil, v.FC != nil, v.AWSElasticBlockStore != nil:
				inline++
			}
		}
	}
	return claims, inline
}
