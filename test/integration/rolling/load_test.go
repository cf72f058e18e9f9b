//go:build integration

package rolling

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/historytest"
	"github.com/scaler/scaler/test/rigs/proctest"
)

// load keeps requests open in each group at all times, and sends each of them more than once.
type load struct {
	*site
	conn     *nats.Conn
	client   *client.Client
	users    []*user
	running  *errgroup.Group
	failed   context.Context
	stopping atomic.Bool
}

// user is what one group's results have said.
type user struct {
	group          string
	rounds         atomic.Int64
	added, removed []string
}

func (s *site) startLoad(groups []string) *load {
	conn, err := nats.Connect(s.url, nats.Timeout(proctest.Patience))
	proctest.Must(s, err)
	s.Cleanup(conn.Close)
	l := &load{site: s, conn: conn}
	l.client, err = client.New(conn, client.Options{})
	proctest.Must(s, err)
	l.running, l.failed = errgroup.WithContext(s.Context())
	for _, group := range groups {
		u := &user{group: group}
		l.users = append(l.users, u)
		l.running.Go(func() error {
			for ; !l.stopping.Load(); u.rounds.Add(1) {
				if err := l.round(u); err != nil {
					return fmt.Errorf("round %d of %s: %w", u.rounds.Load(), group, err)
				}
			}
			return nil
		})
	}
	return l
}

// round makes three nodes and deletes two, in four requests.
func (l *load) round(u *user) error {
	base := int(u.rounds.Load())
	job := fmt.Sprint("job-", base)
	add := events.Request{ID: job + "-add", Action: events.Add, Count: 2}
	claim := events.Request{ID: job + "-claim", Action: events.Claim, Name: job, Count: 1}
	grown, err := l.send(u, add, claim, add)
	if err != nil {
		return err
	}
	if len(grown[0].Added) != 2 || len(grown[1].Nodes) != 1 || grown[0].TargetBefore != base || grown[1].TargetBefore != base+2 {
		return fmt.Errorf("got %+v", grown)
	}
	claimed := grown[1].Nodes[0].ID
	u.added = append(u.added, grown[0].Added[0].ID, grown[0].Added[1].ID, claimed)

	remove := events.Request{ID: job + "-remove", Action: events.Remove, Count: 1}
	release := events.Request{ID: job + "-release", Action: events.Release, Name: job, Nodes: []string{claimed}}
	shrunk, err := l.send(u, remove, release, remove, claim, add)
	if err != nil {
		return err
	}
	if len(shrunk[0].Removed) != 1 || shrunk[0].TargetBefore != base+3 || shrunk[1].TargetBefore != base+2 {
		return fmt.Errorf("got %+v", shrunk)
	}
	u.removed = append(u.removed, shrunk[0].Removed[0].ID, claimed)
	return nil
}

// send stores the requests in order and returns their results, which must be completed.
func (l *load) send(u *user, requests ...events.Request) (results []events.Result, err error) {
	ctx, cancel := context.WithTimeout(l.failed, proctest.Patience)
	defer cancel()
	receipts := make([]client.Receipt, len(requests))
	for i, request := range requests {
		if receipts[i], err = l.client.Publish(ctx, u.group, request); err != nil {
			return nil, err
		}
	}
	for _, receipt := range receipts {
		result, err := l.client.Wait(ctx, receipt)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", receipt.ID, err)
		}
		if result.Outcome != events.Completed {
			return nil, fmt.Errorf("got %+v", result)
		}
		results = append(results, result)
	}
	return results, nil
}

// awaitProgress returns once every group has been through a whole round that began after the call.
func (l *load) awaitProgress() {
	l.Helper()
	goal := map[*user]int64{}
	for _, u := range l.users {
		goal[u] = u.rounds.Load() + 2
	}
	l.until("a round in every group", func() bool {
		if l.failed.Err() != nil {
			l.Fatal(context.Cause(l.failed))
		}
		return !slices.ContainsFunc(l.users, func(u *user) bool { return u.rounds.Load() < goal[u] })
	})
}

// stopAndJudge compares the results with the nodes that exist and those that were ever deleted.
func (l *load) stopAndJudge() {
	l.stopping.Store(true)
	proctest.Must(l, l.running.Wait())
	js, err := l.conn.JetStream(nats.MaxWait(proctest.Patience))
	proctest.Must(l, err)
	var total uint64
	for _, u := range l.users {
		stopped, err := os.ReadFile(filepath.Join(l.dir, "stopped-"+u.group))
		proctest.Must(l, err)
		l.expectNodes("deleted in "+u.group, strings.Fields(string(stopped)), u.removed)
		l.expectNodes("made in "+u.group, append(l.nodes(u.group), u.removed...), u.added)
		// Nodes that came and went under the released workers are in no history.
		var stored historytest.Stored
		l.until("the history of "+u.group, func() bool {
			stored, err = historytest.Read(l.Context(), l.conn, u.group)
			created := stored.Nodes(events.ChangeCreated)
			return err == nil && len(created) > 0 && len(created) == len(stored.Nodes(events.ChangeRemoved))+len(l.nodes(u.group))
		})
		created := stored.Nodes(events.ChangeCreated)
		l.expectNodes("the history of "+u.group, append(l.nodes(u.group), stored.Nodes(events.ChangeRemoved)...), slices.Compact(created))

		info, err := js.StreamInfo("SCALE_RESULTS", &nats.StreamInfoRequest{SubjectsFilter: "scale.result." + u.group + ".>"})
		proctest.Must(l, err)
		var results uint64
		for _, count := range info.State.Subjects {
			results += count
		}
		if want := uint64(4 * u.rounds.Load()); results != want {
			l.Errorf("%s has %d results for %d requests", u.group, results, want)
		}
		total += results
	}
	l.Logf("%d requests", total)
}
