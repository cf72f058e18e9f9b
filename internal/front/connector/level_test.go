package connector

import (
	"slices"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
)

var dawn = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// Each case reads a demand every 10 s, beside a claim of 5 that has its nodes, and lists what is asked for.
func TestTheClaimGrowsAtOnceAndShrinksLate(t *testing.T) {
	const none = -9
	for name, c := range map[string]struct{ demands, asked []int }{
		"growth":                       {[]int{5, 6}, []int{none, 6}},
		"a fall that lasts":            {[]int{1, 3, 2, 0}, []int{none, none, none, 3}},
		"a fall that ends":             {[]int{0, 0, 0, 5, 0, 0, 0}, []int{none, none, none, none, none, none, none}},
		"an outage":                    {[]int{unknown, unknown, unknown, unknown, unknown}, []int{none, none, none, none, none}},
		"zeros around an outage":       {[]int{0, unknown, unknown, unknown, 0}, []int{none, none, none, none, none}},
		"a fall among failing queries": {[]int{0, 0, unknown, 0, 0, unknown, 0, 0}, []int{none, none, none, none, none, none, none, 0}},
	} {
		l, asked := level{shrinkDelay: 30 * time.Second}, []int(nil)
		claim := events.ClaimStatus{Count: 5, Nodes: make([]string, 5), ExpiresAt: dawn.Add(claimTTL)}
		for i, demand := range c.demands {
			size, due := l.next(dawn.Add(time.Duration(i)*10*time.Second), demand, claim)
			if !due {
				size = none
			}
			asked = append(asked, size)
		}
		if !slices.Equal(asked, c.asked) {
			t.Errorf("%s: asked for %v, want %v", name, asked, c.asked)
		}
	}
}

func TestTheClaimIsRenewedAsItIsWhileTheDemandIsUnknown(t *testing.T) {
	claim := events.ClaimStatus{Count: 5, ExpiresAt: dawn.Add(claimTTL / 3)}
	if size, due := new(level).next(dawn, unknown, claim); size != 5 || !due {
		t.Errorf("asked for %d: %t", size, due)
	}
}

func TestARequestThatChangesNothingIsRepeatedEverMoreSeldom(t *testing.T) {
	l, claim, sent := new(level), events.ClaimStatus{}, []int(nil)
	for second := range 400 {
		_, due := l.next(dawn.Add(time.Duration(second)*time.Second), 3, claim)
		// It is granted, and fails a second later.
		if claim = (events.ClaimStatus{}); due {
			sent, claim = append(sent, second), events.ClaimStatus{Count: 3, ExpiresAt: dawn.Add(claimTTL)}
		}
	}
	if want := []int{0, 2, 6, 14, 30, 62, 126, 246, 366}; !slices.Equal(sent, want) {
		t.Errorf("sent at %v, want %v", sent, want)
	}
	if _, due := l.next(dawn.Add(400*time.Second), 4, claim); !due {
		t.Error("a new job waits for the backoff")
	}
}
