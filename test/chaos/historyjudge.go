package main

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/historytest"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// chronicle is what scaler tells of a group's machines, beside its cloud's own log.
type chronicle struct {
	Cloud, Group string
	Dated        bool
	// Since is the end of the rolling update, if there was one. The released workers kept no history.
	Since time.Time
	// Until is the end of what must be told. Spares age, so a group never quite rests.
	Until  time.Time
	Stored historytest.Stored
	Usage  events.Usage
	// Log was taken last, and so has all that the others can know.
	Log simkit.History
}

func readChronicle(ctx context.Context, conn *nats.Conn, c cloud, group string, since, until time.Time) (s chronicle, err error) {
	s = chronicle{Cloud: c.name, Group: group, Dated: c.datesMachines(), Since: since, Until: until}
	scaler, err := client.New(conn, client.Options{})
	if err != nil {
		return s, err
	}
	if s.Stored, err = historytest.Read(ctx, conn, group); err == nil {
		s.Usage, err = scaler.Usage(ctx, client.UsageQuery{Group: group, Until: until})
	}
	s.Log = c.History(group)
	return s, err
}

// awaitChronicle gives the workers time to see the last deletions through, and to store them.
// Usage also counts the lines that have yet to reach the stream.
func awaitChronicle(ctx context.Context, conn *nats.Conn, c cloud, group string, since, until time.Time) (s chronicle, err error) {
	for ; ; pause(ctx, 200*time.Millisecond) {
		err = insist(ctx, "read the history of "+group, func(ctx context.Context) (err error) {
			s, err = readChronicle(ctx, conn, c, group, since, until)
			return err
		})
		if err != nil || len(s.faults()) == 0 && billsOf([]chronicle{s})[0].addsUp() || time.Since(until) > 3*quietTime {
			return s, err
		}
	}
}

// faults has a line for each machine that is not created once and removed once, and for each gap.
func (s chronicle) faults() (faults []string) {
	for kind, logged := range map[events.Change]map[string]time.Time{events.ChangeCreated: s.Log.MadeAt, events.ChangeRemoved: s.Log.DeletedAt} {
		told := map[string]int{}
		for _, id := range s.Stored.Nodes(kind) {
			if told[id]++; logged[id].IsZero() {
				faults = append(faults, fmt.Sprintf("%s: %s is %s in the history, but not in the cloud", s.Group, id, kind))
			}
		}
		for id, at := range logged {
			gone, deleted := s.Log.DeletedAt[id]
			due := at.Before(s.Until) && (!deleted || gone.After(s.Since))
			if told[id] > 1 || told[id] == 0 && due {
				faults = append(faults, fmt.Sprintf("%s: %s is %s %d times", s.Group, id, kind, told[id]))
			}
		}
	}
	if s.Stored.Breaks+len(s.Usage.Gaps) > 0 {
		faults = append(faults, fmt.Sprintf("%s: the history has %d breaks, and usage the gaps %+v", s.Group, s.Stored.Breaks, s.Usage.Gaps))
	}
	return faults
}

func judgeChronicles(all []chronicle, v verdict) {
	for _, s := range all {
		if faults := s.faults(); len(faults) > 0 {
			v[wrongHistory] = append(v[wrongHistory], faults...)
		}
	}
}
