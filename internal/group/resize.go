package group

import (
	"fmt"

	"github.com/scaler/scaler/pkg/events"
)

// resizeBase decides set, add and remove by count.
func (d *decision) resizeBase(open *Open, request events.Request) *Cause {
	size, cause := d.boundedSize(request)
	if cause != nil {
		return cause
	}
	if size != d.Base || (open.absolute() && !d.settledAt(theBase)) {
		if cause := d.crowded(); cause != nil {
			return cause
		}
	}
	if open.absolute() {
		// Left for drift to adopt, they would come on top of the size that was asked for.
		d.adopt(d.strangers())
	}

	switch {
	case size > d.Base:
		open.Direction, open.Want = events.Up, size-d.Base
		d.Base = size
	case size < d.Base:
		open.Direction = events.Down
		if cause := d.lowerBase(open, d.Base-size); cause != nil {
			return cause
		}
	}
	if open.absolute() {
		d.takeOnLeftovers(open)
	}
	open.Asked = open.Want
	return nil
}

// boundedSize is the base that a request asks for.
func (d *decision) boundedSize(request events.Request) (int, *Cause) {
	claimed := d.Target() - d.Base
	least, most := d.Settings.Min, d.ceiling()-claimed
	whose := "the group's bounds"
	if bounds := d.Cloud.Bounds; bounds != nil && (bounds.Min-claimed > least || bounds.Max < d.Settings.Max) {
		least, whose = max(least, bounds.Min-claimed), "the group's and the cloud's own bounds"
	}

	size := request.Size
	switch request.Action {
	case events.Add:
		// A group that is outside its bounds already may move towards them, and is never moved the other way.
		size, least, most = d.Base+request.Count, d.Base, max(most, d.Base)
	case events.Remove:
		size, least, most = d.Base-request.Count, min(least, d.Base), d.Base
	}
	switch {
	case size >= least && size <= most:
		return size, nil
	case request.Clamp:
		return max(least, min(size, most)), nil
	case size < least:
		return 0, &Cause{events.OutOfBounds, fmt.Sprintf("a base of %d is under %d, the least that %s allow", size, least, whose)}
	}
	message := fmt.Sprintf("a base of %d is over %d, the most that %s allow", size, most, whose)
	if claimed > 0 {
		message += fmt.Sprintf(" beside %s in claims", plural(claimed))
	}
	return 0, &Cause{events.OutOfBounds, message}
}

// lowerBase takes back what is still to come, then frees nodes.
func (d *decision) lowerBase(open *Open, n int) *Cause {
	toFree := max(n-d.shortage(theBase), 0)
	var victims []*Node
	if toFree > 0 {
		victims = d.victims()
		victims = victims[:min(toFree, len(victims))]
	}
	if kept := toFree - len(victims); kept > 0 {
		cause := Cause{events.Blocked, fmt.Sprintf("%d of %s may go; the rest are protected", n-kept, plural(n))}
		if open.Atomic {
			return &cause
		}
		open.condemn(cause)
	}
	d.Base -= d.takeBack(open, theBase, n) + len(victims)
	for _, node := range victims {
		d.free(node, open)
	}
	return nil
}

// takeOnLeftovers makes an absolute request answer for what earlier ones left under way when they ended.
func (d *decision) takeOnLeftovers(open *Open) {
	open.Want = d.unowned(open.Holder)
	if open.Holder != theBase {
		return
	}
	d.Orphaned = 0
	for _, node := range d.Nodes {
		switch {
		case open.Direction == events.Up && node.Use == Warm:
			// The new size stands, whatever becomes of the request that freed this node.
			node.Lowered = false
		case open.Direction != events.Up && node.Lowered && node.For == 0:
			node.For = open.Serial
		}
	}
}
