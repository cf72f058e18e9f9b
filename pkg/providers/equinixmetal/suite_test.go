package equinixmetal_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/providers/equinixmetal"
	"github.com/scaler/scaler/pkg/providers/providertest"
	"github.com/scaler/scaler/test/rigs/sim/metal"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// bothWays takes each side of every behaviour that the API's documentation leaves open.
var bothWays = map[string]metal.Quirks{
	"one way": {},
	"the other way": {
		SoldOutStatus: http.StatusServiceUnavailable, GoneStatus: http.StatusForbidden, LockedStatus: http.StatusForbidden,
		DeleteQueued: true, ForceDeletes: true, StaleLists: true, SingleError: true, Order: metal.NewestFirst, Hint: metal.ResetHint,
	},
}

func eachWay(t *testing.T, run func(*testing.T, metal.Quirks)) {
	t.Parallel()
	for name, quirks := range bothWays {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(t, quirks)
		})
	}
}

func startCloud(t *testing.T, quirks metal.Quirks) *metal.Cloud {
	t.Helper()
	cloud, err := metal.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cloud.Close)
	cloud.SetQuirks(quirks)
	return cloud
}

func TestSuite(t *testing.T) {
	eachWay(t, func(t *testing.T, quirks metal.Quirks) {
		providertest.Run(t, func(t *testing.T) providertest.Harness {
			cloud := startCloud(t, quirks)
			cloud.SetPageSize(4)
			cloud.SetBootTime(10 * time.Millisecond)
			if quirks.StaleLists {
				cloud.SetListLag(15 * time.Millisecond)
				cloud.SetDeleteTime(10 * time.Millisecond)
			}
			return simkit.Harness(cloud, equinixmetal.Driver(), 20*time.Millisecond)
		})
	})
}
