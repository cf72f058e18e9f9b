//go:build integration

package statuspage

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/input"
	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/broker/clock"
	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/membership"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/storetest"
)

func record(name string, size int) *group.Record {
	r := &group.Record{
		Format: group.Format, Group: name, Seen: true, Base: size, Epochs: []*group.Epoch{{Number: 1}},
		Settings: &group.Settings{Account: "dev", Provider: "local", Max: group.MaxNodes},
	}
	for i := range size {
		r.Nodes = append(r.Nodes, &group.Node{Node: events.Node{ID: fmt.Sprint("n-", i)}, State: providers.Ready, Epoch: 1, Use: group.Held})
	}
	return r
}

func write(t *testing.T, s *store.Store, records ...*group.Record) {
	for batch := range slices.Chunk(records, 200) {
		var messages []*nats.Msg
		for _, r := range batch {
			data, err := r.Encode()
			proctest.Must(t, err)
			messages = append(messages, &nats.Msg{Subject: s.Subject(store.Groups, r.Group), Data: data})
		}
		for _, ack := range jsapi.PublishAll(t.Context(), s.Conn, messages) {
			proctest.Must(t, ack.Err)
		}
	}
}

// announce is a heartbeat with no worker behind it, so that the records stay as they are written.
func announce(t *testing.T, s *store.Store, records ...*group.Record) {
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
	records := make([]*group.Record, 10_000)
	for i := range records {
		records[i] = record(fmt.Sprintf("pool-%04d", i), 1)
	}
	records[9000].NextList, records[9000].LastError = time.Now(), &events.ErrorStatus{Reason: events.Auth, Message: "the key has expired"}
	records[9500].Format++
	records[42] = record("pool-0042", group.MaxNodes)
	records[42].Epochs = append(records[42].Epochs, &group.Epoch{Number: 2})
	records[42].Nodes[4998].Epoch, records[42].Nodes[4999].State = 2, providers.Failed
	write(t, s, records...)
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
	write(t, s, record("pool-7777", 6))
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
	moved := record("moved", 2)
	moved.Held, moved.LastError = true, &events.ErrorStatus{Reason: events.Blocked, Message: "its place has changed"}
	moved.Base, moved.Nodes[1].Use = 1, group.Warm
	moved.Nodes[1].Removal.NextTry = time.Now().Add(time.Hour)
	write(t, s, moved)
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
	write(t, s, record("demo", 2))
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
