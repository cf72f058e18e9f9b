package fleet

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/turntest"
)

func heldFleet(size int) (*Fleet, []providers.Node) {
	t := turntest.New()
	f, list := New(t, demand.New(t)), make([]providers.Node, size)
	f.OpenEpoch("", "")
	for i := range list {
		list[i] = providers.Node{ID: fmt.Sprint("n", i), State: providers.Ready}
		f.Give(f.Enter(list[i]), demand.TheBase)
	}
	f.Rest()
	f.Changes.Drain(func(*Node, bool) {})
	return f, list
}

func TestAnIllegalMoveIsRefused(t *testing.T) {
	for name, move := range map[string]func(*Fleet, *Node){
		"giving out a held node":    func(f *Fleet, n *Node) { f.Give(n, 7) },
		"giving out a removed node": func(f *Fleet, n *Node) { f.Accept(n); f.Give(n, 7) },
		"sparing a removed node":    func(f *Fleet, n *Node) { f.Accept(n); f.Reuse(n) },
		"leaving for no reason":     func(f *Fleet, n *Node) { f.Hasten(n) },
		"an unknown reason":         func(f *Fleet, n *Node) { f.Dismiss(n, "bored", 0) },
		"lowering for a roll":       func(f *Fleet, n *Node) { f.Dismiss(n, Rolled, 0); f.SetLowered(n, true) },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if cause := fmt.Sprint(recover()); !strings.Contains(cause, "cannot go from") {
					t.Errorf("the move ended with %s", cause)
				}
			}()
			f, _ := heldFleet(1)
			move(f, f.Node("n0"))
		})
	}
}

func TestNamingANodeKeepsWhatElseFollowsFromItsReason(t *testing.T) {
	for reason, follows := range reasons {
		if got := reason.with(named); reasons[got].traits != follows.traits|named {
			t.Errorf("%s becomes %q once it is named", reason, got)
		}
	}
}

func TestAListStirsOnlyWhatHasChanged(t *testing.T) {
	f, list := heldFleet(100)
	f.See(list, f.t.Now)
	list[7].State, list[8].Addresses = providers.Stopped, []string{"192.0.2.8"}
	list[9].ID = "new"
	slices.Reverse(list[50:])
	sight := f.See(append(list, list[0]), f.t.Now)
	if len(sight.Fresh) != 1 || len(sight.Absent) != 1 || sight.Absent[0].ID != "n9" {
		t.Errorf("fresh are %v, and absent %v", sight.Fresh, sight.Absent)
	}
	var changed []string
	f.Changes.Drain(func(n *Node, _ bool) { changed = append(changed, n.ID) })
	if f.Rest(); !slices.Equal(changed, []string{"n7", "n8"}) || len(f.Astir()) != 1 || f.Serving() != 99 {
		t.Errorf("%v have changed, %d are astir and %d serve", changed, len(f.Astir()), f.Serving())
	}
}
