package alicloud

import (
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/providers/providertest"
	"github.com/scaler/scaler/test/rigs/sim/ess"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// otherReadings flips each switch on which the documentation is silent.
func otherReadings(desired bool) ess.Options {
	return ess.Options{
		DesiredCapacity: desired, RefusalSpendsToken: true, TokensPerGroup: true, OldestActivityFirst: true, DeltaOnDesired: true,
		TotalsOmitTransit: true, DeferLaunch: true, RefuseSoldOut: true, NoChangeWhileDraining: true,
		RepeatedRemovalCounts: true, KeepPending: true, LagRemovals: true, ThrottleCode: "Throttling.User",
	}
}

// eachESS runs a test in both modes, under both readings.
func eachESS(t *testing.T, test func(*testing.T, ess.Options)) {
	t.Parallel()
	for name, options := range map[string]ess.Options{
		"plain":                   {},
		"plain, other readings":   otherReadings(false),
		"desired":                 {DesiredCapacity: true},
		"desired, other readings": otherReadings(true),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, options)
		})
	}
}

func startESS(t *testing.T, options ess.Options) *ess.Cloud {
	t.Helper()
	cloud, err := ess.Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cloud.Close)
	return cloud
}

func TestProviderSuite(t *testing.T) {
	eachESS(t, func(t *testing.T, options ess.Options) {
		providertest.Run(t, func(t *testing.T) providertest.Harness {
			cloud := startESS(t, options)
			cloud.SetBootTime(10 * time.Millisecond)
			cloud.SetDeleteTime(10 * time.Millisecond)
			cloud.SetListLag(5 * time.Millisecond)
			return simkit.Harness(cloud, Driver(), 10*time.Millisecond)
		})
	})
}
