package metal

import (
	"net/http"
	"slices"
	"time"
)

var (
	metros           = []string{"am", "da", "ny", "sv"}
	plans            = []string{"c3.large.arm64", "c3.medium.x86", "c3.small.x86", "g2.large.x86", "m3.large.x86", "m3.small.x86"}
	operatingSystems = []string{"debian_12", "flatcar_stable", "ubuntu_22_04", "ubuntu_24_04"}
)

// SetPlanLimit sets the most devices of a plan that the account may have. With none, the plan is not allowed.
func (c *Cloud) SetPlanLimit(plan string, limit int) { c.locked(func() { c.planLimits[plan] = limit }) }

// overPlanLimit is the refusal of one more device of a plan, or nil.
func (c *Cloud) overPlanLimit(plan string) *refusal {
	held := slices.DeleteFunc(slices.Clone(c.devices), func(d *device) bool { return !d.live() || d.Plan != plan })
	switch limit, limited := c.planLimits[plan]; {
	case !limited || len(held) < limit:
		return nil
	case limit == 0:
		return &refusal{http.StatusForbidden, "Your organization may not order the plan " + plan}
	}
	return &refusal{http.StatusUnprocessableEntity, "Your quota for " + plan + " is used up"}
}

// serveCatalog lists names, each under the given field, unless the quirks leave catalogs out.
func (c *Cloud) serveCatalog(key, field string, names []string) handler {
	return func(w http.ResponseWriter, _ *http.Request, _ time.Time) *refusal {
		if c.quirks.NoCatalogs {
			return notFound
		}
		var entries []map[string]string
		for _, name := range names {
			entries = append(entries, map[string]string{field: name})
		}
		writeJSON(w, http.StatusOK, map[string][]map[string]string{key: entries})
		return nil
	}
}
