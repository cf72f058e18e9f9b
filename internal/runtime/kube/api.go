package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

const pageSize = 500

// api is the requests that we make. No read names a resource version, so each is as new as the cluster's store.
type api struct{ client *rest.RESTClient }

// request is tried once. client-go would otherwise sleep through a disruption budget's Retry-After, ten times over.
func (a api) request(method string) *rest.Request { return a.client.Verb(method).MaxRetries(0) }

func (a api) nodePage(ctx context.Context, limit int, next string) (*corev1.NodeList, error) {
	request := a.request(http.MethodGet).Resource("nodes").Param("limit", strconv.Itoa(limit))
	if next != "" {
		request.Param("continue", next)
	}
	var page corev1.NodeList
	if err := request.Do(ctx).Into(&page); err != nil {
		return nil, fmt.Errorf("list Nodes: %w", err)
	}
	// A list from an API server always has one. Something else's answer must not pass for an empty cluster.
	if page.ResourceVersion == "" {
		return nil, fmt.Errorf("list Nodes: the answer from %s is not a list of Nodes", request.URL().Host)
	}
	for i := range page.Items {
		// These are most of a Node, and all pages are held until the last has come.
		page.Items[i].ManagedFields, page.Items[i].Status.Images = nil, nil
	}
	return &page, nil
}

func (a api) watchNodes(ctx context.Context, version string) (watch.Interface, error) {
	changes, err := a.request(http.MethodGet).Resource("nodes").Param("watch", "true").Param("resourceVersion", version).Watch(ctx)
	if err != nil {
		return nil, fmt.Errorf("watch Nodes: %w", err)
	}
	return changes, nil
}

func (a api) node(ctx context.Context, name string) (*corev1.Node, error) {
	var node corev1.Node
	if err := a.request(http.MethodGet).Resource("nodes").Name(name).Do(ctx).Into(&node); err != nil {
		return nil, fmt.Errorf("read Node %s: %w", name, err)
	}
	return &node, nil
}

// cordonPatch is a JSON merge patch, in which null removes a key.
type cordonPatch struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Annotations     map[string]*string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		Unschedulable bool `json:"unschedulable"`
	} `json:"spec"`
}

// setCordon writes the cordon and our mark together, and only if the Node is still as it was read.
func (a api) setCordon(ctx context.Context, node *corev1.Node, cordoned bool, mark *string) error {
	var patch cordonPatch
	patch.Metadata.ResourceVersion, patch.Metadata.Annotations = node.ResourceVersion, map[string]*string{cordonMark: mark}
	patch.Spec.Unschedulable = cordoned
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	return a.request(http.MethodPatch).SetHeader("Content-Type", string(types.MergePatchType)).
		Resource("nodes").Name(node.Name).Body(body).Do(ctx).Error()
}

func (a api) deleteNode(ctx context.Context, name string, uid types.UID) error {
	return a.request(http.MethodDelete).Resource("nodes").Name(name).Body(onlyIf(uid)).Do(ctx).Error()
}

func (a api) podsOn(ctx context.Context, node string) ([]corev1.Pod, error) {
	var list corev1.PodList
	selector := fields.OneTermEqualSelector("spec.nodeName", node).String()
	if err := a.request(http.MethodGet).Resource("pods").Param("fieldSelector", selector).Do(ctx).Into(&list); err != nil {
		return nil, fmt.Errorf("list the pods of Node %s: %w", node, err)
	}
	return list.Items, nil
}

func (a api) evict(ctx context.Context, pod *corev1.Pod, dryRun []string) error {
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: onlyIf(pod.UID)}
	eviction.DeleteOptions.DryRun = dryRun
	return a.request(http.MethodPost).Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		Body(eviction).Do(ctx).Error()
}

// volumesByNode names the PersistentVolumes that each Node has a VolumeAttachment for.
func (a api) volumesByNode(ctx context.Context) (map[string][]string, error) {
	volumes := map[string][]string{}
	for next, more := "", true; more; more = next != "" {
		var page storagev1.VolumeAttachmentList
		request := a.request(http.MethodGet).AbsPath("/apis/storage.k8s.io/v1/volumeattachments")
		if err := request.Param("limit", strconv.Itoa(pageSize)).Param("continue", next).Do(ctx).Into(&page); err != nil {
			return nil, fmt.Errorf("list VolumeAttachments: %w", err)
		}
		for _, attachment := range page.Items {
			if volume := attachment.Spec.Source.PersistentVolumeName; volume != nil {
				volumes[attachment.Spec.NodeName] = append(volumes[attachment.Spec.NodeName], *volume)
			}
		}
		next = page.Continue
	}
	return volumes, nil
}

func (a api) boundVolume(ctx context.Context, c claim) (string, error) {
	var found corev1.PersistentVolumeClaim
	if err := a.request(http.MethodGet).Namespace(c.namespace).Resource("persistentvolumeclaims").Name(c.name).Do(ctx).Into(&found); err != nil {
		return "", fmt.Errorf("read PersistentVolumeClaim %s/%s: %w", c.namespace, c.name, err)
	}
	return found.Spec.VolumeName, nil
}

// onlyIf spares a later object of the same name.
func onlyIf(uid types.UID) *metav1.DeleteOptions {
	return &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &uid}}
}
