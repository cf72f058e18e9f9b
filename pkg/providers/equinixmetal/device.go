package equinixmetal

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scaler/scaler/pkg/providers"
)

// The first two are cluster-autoscaler's.
const (
	clusterTag = "k8s-cluster-"
	poolTag    = "k8s-nodepool-"
	stepTag    = "scaler-step-"
	slotTag    = "scaler-slot-"
)

const (
	stateProvisioning = "provisioning"
	stateDeleted      = "deleted"
)

// device is the part of a device that is read. Unlike packngo's, it has no place for user data or the root password.
type device struct {
	ID        string   `json:"id"`
	Hostname  string   `json:"hostname"`
	State     string   `json:"state"`
	Tags      []string `json:"tags"`
	Locked    bool     `json:"locked"`
	CreatedAt string   `json:"created_at"`
	Plan      struct {
		Slug string `json:"slug"`
	} `json:"plan"`
	Metro struct {
		Code string `json:"code"`
	} `json:"metro"`
	Project struct {
		ID   string `json:"id"`
		Href string `json:"href"`
	} `json:"project"`
	Addresses []struct {
		Address string `json:"address"`
	} `json:"ip_addresses"`
}

// tagged returns the rest of the first tag with this prefix, or "".
func (d device) tagged(prefix string) string {
	for _, tag := range d.Tags {
		if rest, found := strings.CutPrefix(tag, prefix); found {
			return rest
		}
	}
	return ""
}

func (d device) state() providers.State {
	switch d.State {
	case "active":
		return providers.Ready
	case "inactive", "powering_off":
		return providers.Stopped
	case "failed":
		return providers.Failed
	case "deprovisioning", stateDeleted:
		return providers.Removing
	}
	return providers.Pending
}

// isMember also looks at the project, since a user's token reaches the devices of others by id.
func (p *provider) isMember(d device, group string) bool {
	project := cmp.Or(d.Project.ID, d.Project.Href, p.ProjectID)
	return strings.EqualFold(path.Base(project), p.ProjectID) &&
		slices.Contains(d.Tags, clusterTag+p.ClusterName) && slices.Contains(d.Tags, poolTag+group)
}

func (p *provider) node(d device) providers.Node {
	node := providers.Node{
		ID: d.ID, Name: d.Hostname, ProviderID: p.ProviderIDScheme + "://" + d.ID,
		Zone: d.Metro.Code, InstanceType: d.Plan.Slug, State: d.state(), Step: d.tagged(stepTag), Protected: d.Locked,
	}
	node.Slot, _ = strconv.Atoi(d.tagged(slotTag))            // a device that no step made has none
	node.CreatedAt, _ = time.Parse(time.RFC3339, d.CreatedAt) // zero means not known
	for _, assigned := range d.Addresses {
		if assigned.Address != "" {
			node.Addresses = append(node.Addresses, assigned.Address)
		}
	}
	if node.State == providers.Failed {
		node.Err = providers.Errorf(providers.Transient, "the cloud reports device %s as failed", d.ID)
	}
	return node
}
