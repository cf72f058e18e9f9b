// Package statustest stores hand-made status documents, with no worker to change them.
package statustest

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/storetest"
)

// Idle is a listed group whose base holds so many ready nodes.
func Idle(name string, size int) *status.Group {
	g := &status.Group{Summary: status.Summary{
		Group: name, Account: "dev", Provider: "local", State: events.StateStable, Max: max(size, 9),
		Base: size, Target: size, Size: size, Ready: size, Epoch: 1, Cloud: status.Cloud{Listed: true},
		Epochs: []events.EpochStatus{{Epoch: 1, State: events.StateStable, Count: size, Ready: size}},
	}}
	for i := range size {
		node := events.NodeStatus{Node: events.Node{ID: fmt.Sprint("n-", i)}, State: "ready", Epoch: 1, Use: "base"}
		g.Nodes = append(g.Nodes, status.Node{NodeStatus: node, Health: providers.Ready})
	}
	return g
}

// Put stores the summaries and nodes of groups. The nodes of a large one go on a page.
func Put(t testing.TB, s *store.Store, groups ...*status.Group) {
	t.Helper()
	const inlineRows, partBytes = 16, 64 << 10
	for batch := range slices.Chunk(groups, 200) {
		var messages []*nats.Msg
		for _, g := range batch {
			nodes := status.Table{Rows: status.Rows{}}
			for i, node := range g.Nodes {
				nodes.Rows[uint64(i+1)] = encode(t, node)
			}
			if len(nodes.Rows) > inlineRows {
				page := status.Page{ID: nuid.Next()}
				for part := range slices.Chunk(encode(t, nodes.Rows), partBytes) {
					messages = append(messages, &nats.Msg{Subject: s.Subject(store.Pages, page.Subject(g.Group, status.Nodes, page.Parts)), Data: part})
					page.Parts++
				}
				nodes = status.Table{Pages: []status.Page{page}}
			}
			document := status.Document{Format: 2, Version: status.Version, Summary: g.Summary, Tables: map[status.TableName]status.Table{status.Nodes: nodes}}
			messages = append(messages, &nats.Msg{Subject: s.Subject(store.Groups, g.Group), Data: encode(t, document)})
		}
		for _, ack := range jsapi.PublishAll(t.Context(), s.Conn, messages) {
			storetest.Must(t, ack.Err)
		}
	}
}

func encode[T any](t testing.TB, value T) []byte {
	t.Helper()
	data, err := json.Marshal(value)
	storetest.Must(t, err)
	return data
}
