package status_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/statustest"
	"github.com/scaler/scaler/test/rigs/storetest"
)

func TestAPoolHasOnlyItsOwnNodesOfItsMembers(t *testing.T) {
	_, s := storetest.Start(t)
	pool, a, b := statustest.Idle("ci", 0), statustest.Idle("a", 3), statustest.Idle("b", 1)
	pool.Members = []events.MemberStatus{{Group: "b"}, {Group: "unwritten"}, {Group: "damaged"}, {Group: "a"}}
	for node, pool := range map[*status.Node]string{&a.Nodes[0]: "other", &a.Nodes[2]: "ci", &b.Nodes[0]: "ci"} {
		node.Use, node.Source, node.Claim, node.Pool = "claim", "web", "job", pool
	}
	statustest.Put(t, s, pool, a, b)
	_, err := s.Conn.Request(s.Subject(store.Groups, "damaged"), []byte("{"), time.Minute)
	storetest.Must(t, err)

	one, err := status.NewReader(s).Status(t.Context(), "ci")
	storetest.Must(t, err)
	all, err := status.NewReader(s).Statuses(t.Context())
	storetest.Must(t, err)
	for _, described := range []events.Status{one, all[2]} {
		got := fmt.Sprint(described.Size)
		for _, node := range described.Nodes {
			got += " " + node.Group + "/" + node.ID
		}
		troubles := described.Condition.Troubles
		if got += " " + troubles[len(troubles)-1].Kind; got != "2 b/n-0 a/n-2 member_unreadable" {
			t.Errorf("the pool has %s", got)
		}
	}
	for _, node := range (status.Viewer{Source: "data", Confined: true}).See(all[0]).Nodes {
		if node.Group+node.Pool+node.Claim+node.Source != "" {
			t.Errorf("a confined source sees %+v in a member", node)
		}
	}
}
