package ledger_test

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/scaler/scaler/internal/core/bookings"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/runtime/ledger"
	"github.com/scaler/scaler/test/rigs/storetest"
)

var gpuNode = settings.Resources{Nodes: 1, GPU: 2}

func accountOf(limits settings.Resources, groups ...string) ledger.Account {
	return ledger.Account{Name: "a", Limits: limits, Groups: groups}
}

func ledgerOf(account ledger.Account) *ledger.Ledger {
	return ledger.New(func(name string) string {
		if slices.Contains(account.Groups, name) {
			return account.Name
		}
		return ""
	})
}

func booking(name string, number uint64, have, more int) ledger.Request {
	return ledger.Request{
		Group: name, Record: "r", Booking: bookings.Booking{Number: number, Have: settings.Resources{}.Plus(have, gpuNode), Each: gpuNode, Count: more},
	}
}

func TestRacingWorkersFillTheLimitExactly(t *testing.T) {
	t.Parallel()
	_, s := storetest.Start(t)
	var groups []string
	for i := range 12 {
		groups = append(groups, fmt.Sprint("g", i))
	}
	account := accountOf(settings.Resources{Nodes: 100, GPU: 101}, groups...)
	workers := []*ledger.Ledger{ledgerOf(account), ledgerOf(account), ledgerOf(account), ledgerOf(account)}
	for _, name := range groups {
		storetest.Must(t, workers[0].Book(t.Context(), s, account, booking(name, 1, 0, 0)).Err)
	}

	var granted atomic.Int64
	var racers sync.WaitGroup
	for i, name := range groups {
		racers.Go(func() {
			for number, have := uint64(2), 0; number < 100; number++ {
				booked := workers[i%len(workers)].Book(t.Context(), s, account, booking(name, number, have, 1+i%3))
				have += booked.Granted
				granted.Add(int64(booked.Granted))
				if booked.Err != nil || booked.Full != "" {
					if booked.Full != "gpu" {
						t.Errorf("group %s stopped with %+v", name, booked)
					}
					return
				}
			}
		})
	}
	racers.Wait()
	if granted.Load() != 50 {
		t.Fatalf("granted %d nodes of 2 GPUs under a limit of 101", granted.Load())
	}
}

func TestBookings(t *testing.T) {
	t.Parallel()
	_, s := storetest.Start(t)
	both, alone := accountOf(settings.Resources{Nodes: 5}, "a", "b"), accountOf(settings.Resources{Nodes: 5}, "a")
	whole, anew := booking("a", 3, 0, 3), booking("b", 1, 4, 0)
	whole.Whole, anew.Record = true, "another"
	for _, step := range []struct {
		what    string
		account ledger.Account
		request ledger.Request
		granted int
		waits   bool
	}{
		{"nobody grows before every group has an entry", both, booking("a", 1, 0, 1), 0, true},
		{"the other group enters", both, booking("b", 5, 3, 0), 0, false},
		{"a late booking changes nothing", both, booking("b", 4, 0, 0), 0, true},
		{"all or none", both, whole, 0, false},
		{"what fits", both, booking("a", 4, 0, 3), 2, false},
		{"numbers start again with a new record", both, anew, 0, false},
		{"a booking replaces the group's last", both, booking("a", 5, 0, 3), 1, false},
		{"a group that has left, and has no record, counts no more", alone, booking("a", 6, 1, 9), 4, false},
	} {
		if booked := ledgerOf(step.account).Book(t.Context(), s, step.account, step.request); booked.Granted != step.granted || (booked.Err != nil) != step.waits {
			t.Fatalf("%s: %+v", step.what, booked)
		}
	}
}

func TestWhatACloudOwesStaysBookedThroughARefusal(t *testing.T) {
	t.Parallel()
	_, s := storetest.Start(t)
	account := accountOf(settings.Resources{Nodes: 3}, "a", "b")
	l, refused := ledgerOf(account), booking("a", 1, 0, 4)
	refused.Whole, refused.Owed = true, 2
	storetest.Must(t, l.Book(t.Context(), s, account, booking("b", 1, 0, 0)).Err)
	if booked := l.Book(t.Context(), s, account, refused); booked.Err != nil || booked.Granted != 0 {
		t.Fatalf("4 nodes under a limit of 3: %+v", booked)
	}
	if booked := l.Book(t.Context(), s, account, booking("b", 2, 0, 3)); booked.Granted != 1 {
		t.Errorf("beside 2 owed nodes: %+v", booked)
	}
}
