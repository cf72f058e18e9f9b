package metal

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// Doom is a way for provisioning to go wrong, when the boot time is over.
type Doom int

// The dooms.
const (
	Fails    Doom = iota + 1 // the device stays, in state failed
	Vanishes                 // the device leaves the project
)

// Device is what the simulator was told about a device.
type Device struct {
	ID, Project, Hostname    string
	Metro, Plan, OS, Billing string
	UserData                 string
	Tags                     []string
	Reserved, Locked         bool
	// State, if set, is shown in place of active.
	State string
}

type device struct {
	Device
	serial int
	doom   Doom
	// The device's life, in order. The last two are zero until it is deleted.
	created, listed, provisioning, booted, deleted, gone time.Time
}

func (d *device) live() bool { return d.deleted.IsZero() }

func (d *device) goneBy(now time.Time) bool { return !d.live() && !now.Before(d.gone) }

func (d *device) state(now time.Time) string {
	switch {
	case !d.live() && d.gone.After(d.deleted):
		return "deprovisioning"
	case now.Before(d.provisioning):
		return "queued"
	case now.Before(d.booted) || d.doom == Vanishes:
		return "provisioning"
	case d.doom == Fails:
		return "failed"
	}
	return cmp.Or(d.State, "active")
}

// group returns the group that the device is a member of, or "".
func (d *Device) group() string {
	if d.Project != ProjectID || !slices.Contains(d.Tags, clusterTag) {
		return ""
	}
	for _, tag := range d.Tags {
		if group, found := strings.CutPrefix(tag, poolTagPrefix); found {
			return group
		}
	}
	return ""
}

// at runs use under the lock, once the devices that were due to vanish have done so.
func (c *Cloud) at(use func(now time.Time)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	for _, d := range c.devices {
		if d.doom == Vanishes && d.live() && !now.Before(d.booted) {
			c.delete(d, d.booted, 0)
		}
	}
	use(now)
}

func (c *Cloud) historyOf(group string) *simkit.History {
	if c.history[group] == nil {
		c.history[group] = &simkit.History{}
	}
	return c.history[group]
}

func (c *Cloud) add(described Device, now time.Time, bootTime time.Duration) *device {
	d := &device{
		Device: described, serial: len(c.devices) + 1,
		created: now, listed: now.Add(c.listLag), provisioning: now.Add(bootTime / 5), booted: now.Add(bootTime),
	}
	d.ID, d.Tags = newUUID(), slices.Clone(d.Tags)
	d.Hostname = cmp.Or(d.Hostname, "device-"+d.ID[:8])
	c.devices, c.byID[d.ID] = append(c.devices, d), d
	c.historyOf(d.group()).Add(d.ID)
	return d
}

func (c *Cloud) delete(d *device, now time.Time, takes time.Duration) {
	if !d.live() {
		return
	}
	d.deleted, d.gone = now, now.Add(takes)
	if d.Reserved {
		c.reservations++
	}
	c.historyOf(d.group()).Delete(d.ID)
}

// Devices returns the devices of all projects that are not on their way out, oldest first.
func (c *Cloud) Devices() (devices []Device) {
	c.at(func(time.Time) {
		for _, d := range c.devices {
			if d.live() {
				described := d.Device
				described.Tags = slices.Clone(d.Tags)
				devices = append(devices, described)
			}
		}
	})
	return devices
}

// UserData implements [simkit.Carrier].
func (c *Cloud) UserData(id string) (userData string) {
	c.at(func(time.Time) {
		if d := c.byID[id]; d != nil {
			userData = d.UserData
		}
	})
	return userData
}

// Inventory implements [simkit.Cloud].
func (c *Cloud) Inventory(group string) (ids []string) {
	for _, d := range c.Devices() {
		if d.group() == group {
			ids = append(ids, d.ID)
		}
	}
	return ids
}

// History implements [simkit.Cloud].
func (c *Cloud) History(group string) (history simkit.History) {
	c.at(func(time.Time) { history = c.historyOf(group).Clone() })
	return history
}

// AddDevice makes a ready device, as a person at the console would, and returns its id. Empty fields get defaults.
func (c *Cloud) AddDevice(d Device) (id string) {
	d.Project, d.Metro, d.Plan = cmp.Or(d.Project, ProjectID), cmp.Or(d.Metro, "sv"), cmp.Or(d.Plan, "c3.small.x86")
	d.OS, d.Billing, d.UserData = cmp.Or(d.OS, "ubuntu_22_04"), cmp.Or(d.Billing, "hourly"), cmp.Or(d.UserData, userDataMark)
	c.at(func(now time.Time) { id = c.add(d, now, 0).ID })
	return id
}

// AddOutside implements [simkit.Cloud].
func (c *Cloud) AddOutside(group string, count int) []string {
	ids := make([]string, count)
	for i := range ids {
		ids[i] = c.AddDevice(Device{Tags: Tags(group)})
	}
	return ids
}

// DeleteOutside implements [simkit.Cloud].
func (c *Cloud) DeleteOutside(_, id string) {
	c.at(func(now time.Time) {
		if d := c.byID[id]; d != nil {
			c.delete(d, now, 0)
		}
	})
}

// Protect implements [simkit.Cloud]: it locks the device.
func (c *Cloud) Protect(_, id string, protected bool) {
	c.at(func(time.Time) {
		if d := c.byID[id]; d != nil {
			d.Locked = protected
		}
	})
}

// EndQueue has every queued device begin provisioning.
func (c *Cloud) EndQueue() {
	c.at(func(now time.Time) {
		for _, d := range c.devices {
			d.provisioning = earlier(d.provisioning, now)
		}
	})
}

// EndBoots ends the provisioning of every device now.
func (c *Cloud) EndBoots() {
	c.at(func(now time.Time) {
		for _, d := range c.devices {
			d.provisioning, d.booted = earlier(d.provisioning, now), earlier(d.booted, now)
		}
	})
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
