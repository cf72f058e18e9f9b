//go:build integration

package statuspage

import (
	"fmt"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/input"

	"github.com/scaler/scaler/internal/broker/clock"
	"github.com/scaler/scaler/internal/broker/membership"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/statustest"
	"github.com/scaler/scaler/test/rigs/storetest"
)

// announce is a heartbeat with no worker behind it, so that the records stay as they are written.
func announce(t *testing.T, s *store.Store, records ...*status.Group) {
	catalog := membership.Catalog{}
	for _, r := range records {
		catalog[r.Group] = "digest"
	}
	_, err := membership.Join(t.Context(), membership.Options{
		Store: s, Clock: &clock.Clock{}, ID: "worker", Lease: time.Hour, Catalog: func() membership.Catalog { return catalog },
	})
	proctest.Must(t, err)
}

func TestTenThousandGroups(t *testing.T) {
	server, s := storetest.Start(t)
	records := make([]*status.Group, 10_000)
	for i := range records {
		records[i] = statustest.Idle(fmt.Sprintf("pool-%04d", i), 1)
	}
	records[9000].State, records[9000].LastError = events.StateFailing, &events.ErrorStatus{Reason: events.Auth, Message: "the key has expired"}
	records[42] = statustest.Idle("pool-0042", 5000)
	records[42].Epochs = []events.EpochStatus{{Epoch: 1, State: events.StateStable, Count: 4999, Ready: 4998}, {Epoch: 2, State: events.StateStable, Count: 1, Ready: 1}}
	records[42].State, records[42].Epoch, records[42].Ready = events.StateUpdating, 2, 4999
	records[42].Nodes[4998].Epoch, records[42].Nodes[4999].State = 2, "failed"
	statustest.Put(t, s, records...)
	_, err := s.Put(t.Context(), store.Groups, "pool-9500", fmt.Appendf(nil, `{"format":9,"version":%d}`, status.Version+1), 0)
	proctest.Must(t, err)
	announce(t, s, records...)

	_, url := serve(t, server.URL())
	b := open(t, url)
	b.sees("#total-groups", "10,000")
	b.sees("#groups tbody tr", "pool-9000 the key has expired failing")
	b.sees("#groups tbody tr:nth-child(2)", "pool-9500", "newer format", "unreadable")
	if elements := b.count("*"); elements > 1500 {
		t.Errorf("the list has %d elements", elements)
	}
	b.shoot("many")

	before, err := server.NATS().Varz(nil)
	proctest.Must(t, err)
	b.focus("#next")
	b.press(input.Enter)
	b.sees("#matches", "page 2 of 200")
	b.press(input.Slash)
	b.MustInsertText("POOL-777")
	b.sees("#matches", "10 groups")
	statustest.Put(t, s, statustest.Idle("pool-7777", 6))
	b.sees("#groups", "pool-7777 stable 6 / 6")
	after, err := server.NATS().Varz(nil)
	proctest.Must(t, err)
	if messages := after.InMsgs - before.InMsgs; messages >= int64(len(records))/2 {
		t.Errorf("paging, searching and one update took %d NATS messages", messages)
	}

	b.MustNavigate(url + "#/groups/pool-0042")
	b.sees("#nodes", "Epoch 2", "1 of 1 ready", "Epoch 1", "n-4999 failed", "Showing 100 of 4,999 nodes")
	b.shoot("large")
	b.MustNavigate(url + "#/groups/pool-9500")
	b.sees("#detail", "cannot read the group's record")
	b.focus("#back")
	b.press(input.Enter)
	b.sees("#matches", "10 groups")
}

func TestAHoldAndASurplusNode(t *testing.T) {
	server, s := storetest.Start(t)
	moved := statustest.Idle("moved", 2)
	moved.Held, moved.LastError = true, &events.ErrorStatus{Reason: events.Blocked, Message: "its place has changed"}
	moved.State, moved.Base, moved.Target = events.StateFailing, 1, 1
	moved.Nodes[1].Use, moved.Nodes[1].Surplus = "warm", true
	statustest.Put(t, s, moved)
	announce(t, s, moved)

	_, url := serve(t, server.URL())
	b := open(t, url)
	b.sees("#groups tbody tr", "moved its place has changed held")
	b.MustNavigate(url + "#/groups/moved")
	b.sees("#detail", "Held.", "its place has changed")
	b.sees("#nodes tbody tr", "n-1", "surplus")
	b.shoot("held")
}

func TestOutages(t *testing.T) {
	server, s := storetest.Start(t)
	gateway, url := serve(t, server.URL())
	b := open(t, url)
	b.sees("#groups", "No groups yet")
	statustest.Put(t, s, statustest.Idle("demo", 2))
	b.sees("#groups", "demo", "unserved 2 / 2")

	server.Stop()
	b.sees("#banner", "NATS is not available", "What is shown is from")
	b.sees("#groups", "2 / 2")
	b.shoot("away")
	proctest.Must(t, server.Restart())
	b.sees("#pulse", "Live")
	if banner := b.text("#banner"); banner != "" {
		t.Errorf("with NATS back, the page says %q", banner)
	}

	gateway.Kill()
	b.sees("#banner", "The gateway does not answer")
}
