package demand

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/turntest"
)

func claim(d *Demand, serial uint64, count int, clamp bool) *Claim {
	c := d.Add(&Claim{Serial: serial, Source: "ci", Name: fmt.Sprint("job", serial)})
	d.Renew(c, Terms{ExpiresAt: d.t.Now.Add(time.Duration(serial) * time.Hour), Clamp: clamp})
	d.Resize(c, count, serial)
	d.Grant()
	return c
}

func TestRoomGoesToWholeClaimsInOrderAndThenToClampedOnes(t *testing.T) {
	d := New(turntest.New())
	first, clamped, large, small := claim(d, 1, 6, false), claim(d, 2, 1, true), claim(d, 3, 5, false), claim(d, 4, 1, false)
	d.Resize(clamped, 9, 5)
	expect := func(want ...int) {
		t.Helper()
		if d.Grant(); !slices.Equal([]int{clamped.Granted, large.Granted, small.Granted, d.Target()}, want) {
			t.Errorf("granted %d, %d and %d of a target of %d, want %v", clamped.Granted, large.Granted, small.Granted, d.Target(), want)
		}
	}
	expect(1, 0, 0, 7)
	d.Drop(first)
	expect(4, 5, 1, 10)
}

func TestAQuotaCountsASourcesOtherClaims(t *testing.T) {
	d := New(turntest.New())
	d.t.Settings.Sources = map[string]settings.Source{"ci": {Max: new(5)}}
	claim(d, 1, 3, false)
	for _, c := range []struct {
		request events.Request
		want    int
	}{{events.Request{Name: "job1", Count: 5}, 5}, {events.Request{Name: "new", Count: 3}, 0}, {events.Request{Name: "new", Count: 3, Clamp: true}, 3}} {
		if got, cause := d.CountFor("ci", d.t.Settings.Quota("ci"), c.request); got != c.want || (cause != nil) != (c.want == 0) {
			t.Errorf("%+v gets %d (%v), want %d", c.request, got, cause, c.want)
		}
	}
}

func TestAClampedClaimGrowsIntoItsSourcesQuota(t *testing.T) {
	d := New(turntest.New())
	d.t.Settings.Sources = map[string]settings.Source{"ci": {Max: new(5)}}
	first, second := claim(d, 1, 3, true), claim(d, 2, 4, true)
	if second.Granted != 2 {
		t.Errorf("beside 3 of 5, it gets %d", second.Granted)
	}
	if _, cause := d.CountFor("ci", d.t.Settings.Quota("ci"), events.Request{Name: "job2", Count: 4}); cause == nil {
		t.Error("without clamp it may have the rest")
	}
	d.Drop(first)
	if d.Grant(); second.Granted != 4 {
		t.Errorf("alone, it gets %d of 4", second.Granted)
	}
}

func TestTheNextEndFollowsEveryChange(t *testing.T) {
	d, random := New(turntest.New()), rand.New(rand.NewPCG(1, 1))
	for serial := uint64(1); serial < 500; serial++ {
		claim(d, serial, 0, false)
		if some := d.Claims()[random.IntN(len(d.Claims()))]; serial%3 == 0 {
			d.Drop(some)
		} else {
			d.Renew(some, Terms{ExpiresAt: d.t.Now.Add(time.Duration(random.IntN(1000)) * time.Hour)})
		}
		first := slices.MinFunc(d.Claims(), func(a, b *Claim) int { return a.ExpiresAt.Compare(b.ExpiresAt) })
		if got := d.NextEnd(); !got.Equal(first.ExpiresAt) {
			t.Fatalf("after %d changes the next end is %s, want %s", serial, got, first.ExpiresAt)
		}
	}
}
