package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/events"
)

// scaler dates a machine by its own calls, since a cloud rounds its dates or tells none. So a date is off by as long as
// a fault or a busy machine held that call up, and no share of a bill bounds that. Instead usage must add up to the
// history's dates exactly, and each of those is held against the cloud's log.
const (
	// recovery is how far a date may be off beyond the faults in between. A worker may lose 10 s on a try to rejoin,
	// and its doubtful call then waits for the lease and settleTime.
	recovery = 10*time.Second + lease + settleTime
	// bias is the least by which a date that was taken from a list is off. A fault spoils some dates, and a wrong rule
	// all, so a tenth of them must be closer.
	bias = min(listLag, deleteTime)
)

// spell is the time of a fault. It has a Cloud if it touched no other.
type spell struct {
	Cloud       string
	From, Until time.Time
}

// date is when a machine was created or removed, by the history and by its cloud.
type date struct {
	node         string
	told, logged time.Time
}

func (d date) String() string {
	return fmt.Sprintf("%s at %s, and by the cloud at %s", d.node, d.told.Format(time.StampMilli), d.logged.Format(time.StampMilli))
}

func (d date) off() time.Duration { return d.told.Sub(d.logged).Abs() }

// unexplained is the time between the two in which there was no fault. The spells are in the order of their starts.
func (d date) unexplained(cloud string, spells []spell) (calm time.Duration) {
	at, end := d.told, d.logged
	if at.After(end) {
		at, end = end, at
	}
	for _, s := range spells {
		if cmp.Or(s.Cloud, cloud) == cloud && s.Until.After(at) && s.From.Before(end) {
			calm, at = calm+max(s.From.Sub(at), 0), s.Until
		}
	}
	return calm + max(end.Sub(at), 0)
}

// bill is one cloud's usage. Over all clouds, one's error could hide another's.
type bill struct {
	cloud string
	dated bool
	// The node-seconds by usage, by the history's dates and by the cloud's log.
	counted, told, lived float64
	// dates have the closest first.
	dates map[events.Change][]date
}

func billsOf(all []chronicle) (bills []*bill) {
	for _, s := range all {
		if len(bills) == 0 || bills[len(bills)-1].cloud != s.Cloud {
			bills = append(bills, &bill{cloud: s.Cloud, dated: s.Dated, dates: map[events.Change][]date{}})
		}
		bills[len(bills)-1].add(s)
	}
	return bills
}

func (b *bill) add(s chronicle) {
	for _, row := range s.Usage.Rows {
		b.counted += row.NodeSeconds
	}
	// A life is the time from its creation to the window's end, less that from its removal.
	left := func(at time.Time) float64 { return max(s.Usage.Until.Sub(at).Seconds(), 0) }
	for _, entry := range s.Stored.Entries {
		logged, sign := s.Log.MadeAt[entry.Node], 1.0
		if entry.Kind == events.ChangeRemoved {
			logged, sign = s.Log.DeletedAt[entry.Node], -1
		} else if entry.Kind != events.ChangeCreated {
			continue
		}
		b.told += sign * left(entry.Time)
		// What is older than the history counts from the upgrade.
		if logged.After(s.Since) {
			b.dates[entry.Kind] = append(b.dates[entry.Kind], date{entry.Node, entry.Time, logged})
		} else {
			logged = entry.Time
		}
		b.lived += sign * left(logged)
	}
	for _, dates := range b.dates {
		slices.SortFunc(dates, func(x, y date) int { return cmp.Compare(x.off(), y.off()) })
	}
}

// addsUp allows for the rounding of each row to a millisecond.
func (b *bill) addsUp() bool { return math.Abs(b.counted-b.told) < 0.05 }

func (b *bill) judge(spells []spell, v verdict) {
	find := func(format string, args ...any) {
		v[wrongUsage] = append(v[wrongUsage], b.cloud+": "+fmt.Sprintf(format, args...))
	}
	if !b.addsUp() {
		find("usage counts %.2f node-seconds, and the history's lives come to %.2f", b.counted, b.told)
	}
	spells = slices.SortedFunc(slices.Values(spells), func(x, y spell) int { return x.From.Compare(y.From) })
	for kind, dates := range b.dates {
		near := 0
		for _, d := range dates {
			// However long a create is held up, that only makes its date early, and no earlier than the cloud's own.
			early := kind == events.ChangeCreated && d.told.Before(d.logged)
			if early || d.off() < bias {
				near++
			}
			if early && b.dated && d.off() > time.Second+bias || d.unexplained(b.cloud, spells) > recovery {
				find("%s: %s", kind, d)
			}
		}
		if near < len(dates)/10 {
			find("only %d of %d machines are %s within %s of when the cloud says", near, len(dates), kind, bias)
		}
	}
}

func (b *bill) String() string {
	text := fmt.Sprintf("%7.1f  %7.1f  %+.2f%%  %-12s", b.counted, b.lived, 100*(b.counted-b.lived)/b.lived, b.cloud)
	for _, kind := range []events.Change{events.ChangeCreated, events.ChangeRemoved} {
		if dates := b.dates[kind]; len(dates) > 0 {
			off := func(i int) time.Duration { return dates[i].off().Round(time.Millisecond) }
			text += fmt.Sprintf("  %s %s, %s", kind, off(len(dates)/2), off(len(dates)-1))
		}
	}
	return text
}
