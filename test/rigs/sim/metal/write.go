package metal

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

var hostnameShape = regexp.MustCompile(`^([A-Za-z0-9]([A-Za-z0-9.-]*[A-Za-z0-9])?)?$`)

type createBody struct {
	Hostname    string   `json:"hostname"`
	Metro       string   `json:"metro"`
	Facility    []string `json:"facility"`
	Plan        string   `json:"plan"`
	OS          string   `json:"operating_system"`
	Billing     string   `json:"billing_cycle"`
	UserData    string   `json:"userdata"`
	Tags        []string `json:"tags"`
	Reservation string   `json:"hardware_reservation_id"`
}

// fault says what is wrong with the request, or "".
func (b *createBody) fault() string {
	switch {
	case len(b.Facility) > 0:
		return "facility is no longer supported, use metro"
	case !slices.Contains(metros, b.Metro):
		return b.Metro + " is not a valid metro"
	case !slices.Contains(plans, b.Plan):
		return b.Plan + " is not a valid plan"
	case !slices.Contains(operatingSystems, b.OS):
		return b.OS + " is not a valid operating system"
	case !slices.Contains([]string{"", "hourly", "daily", "monthly", "yearly"}, b.Billing):
		return b.Billing + " is not a valid billing cycle"
	case !hostnameShape.MatchString(b.Hostname):
		return b.Hostname + " is not a valid hostname"
	case b.Reservation != "" && b.Reservation != "next-available":
		return "hardware reservation not found"
	}
	return ""
}

func (c *Cloud) serveCreate(w http.ResponseWriter, r *http.Request, now time.Time) *refusal {
	var asked createBody
	if json.NewDecoder(r.Body).Decode(&asked) != nil {
		return &refusal{http.StatusBadRequest, "The body is not valid JSON"}
	}
	if fault := asked.fault(); fault != "" {
		return &refusal{http.StatusUnprocessableEntity, fault}
	}
	described := Device{
		Project: r.PathValue("project"), Hostname: asked.Hostname, Metro: asked.Metro, Plan: asked.Plan, OS: asked.OS,
		Billing: cmp.Or(asked.Billing, "hourly"), UserData: asked.UserData, Tags: asked.Tags, Reserved: asked.Reservation != "",
	}
	if refused := c.overPlanLimit(asked.Plan); refused != nil {
		return refused
	}
	if refused := c.allocate(&described); refused != nil {
		return refused
	}
	d := c.add(described, now, c.bootTime)
	if len(c.doomed) > 0 {
		d.doom, c.doomed = c.doomed[0], c.doomed[1:]
	}
	// However short the boot, the reply is from before it.
	writeJSON(w, http.StatusCreated, d.body(now.Add(-time.Nanosecond)))
	return nil
}

// allocate takes the hardware for a device out of the reservations or the stock.
func (c *Cloud) allocate(d *Device) *refusal {
	live := 0
	for _, other := range c.devices {
		if other.live() {
			live++
		}
	}
	soldOut, group, wanted := cmp.Or(c.quirks.SoldOutStatus, http.StatusUnprocessableEntity), d.group(), offer{d.Metro, d.Plan}
	switch {
	case c.deviceLimit != simkit.Unlimited && live >= c.deviceLimit:
		return &refusal{http.StatusUnprocessableEntity, "You have reached the maximum number of devices for this account"}
	case d.Reserved && c.reservations == 0:
		return &refusal{soldOut, "There are no available hardware reservations for this plan"}
	case d.Reserved:
		c.reservations--
	case exhausted(c.stock, group) || exhausted(c.offers, wanted):
		return &refusal{soldOut, "There aren't available servers in that metro"}
	default:
		take(c.stock, group)
		take(c.offers, wanted)
	}
	return nil
}

func exhausted[K comparable](stock map[K]int, key K) bool {
	left, limited := stock[key]
	return limited && left == 0
}

func take[K comparable](stock map[K]int, key K) {
	if stock[key] > 0 {
		stock[key]--
	}
}

func (c *Cloud) serveDelete(w http.ResponseWriter, r *http.Request, now time.Time) *refusal {
	d, refused := c.find(r, now)
	if refused != nil {
		return refused
	}
	var asked struct {
		Force bool `json:"force_delete"`
	}
	_ = json.NewDecoder(r.Body).Decode(&asked) // the body is optional
	forced := c.quirks.ForceDeletes && (asked.Force || r.URL.Query().Get("force_delete") == "true")
	switch state := d.state(now); {
	case forced:
	case d.Locked:
		return &refusal{cmp.Or(c.quirks.LockedStatus, http.StatusUnprocessableEntity), "Cannot delete a locked item"}
	case state == "provisioning", state == "queued" && !c.quirks.DeleteQueued:
		return &refusal{http.StatusUnprocessableEntity, "Cannot delete a device while it is " + state}
	}
	c.delete(d, now, c.deleteTime)
	w.WriteHeader(http.StatusNoContent)
	return nil
}
