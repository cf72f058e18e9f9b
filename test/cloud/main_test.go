// Package cloud runs real workers, drivers and SDKs against every simulator. Its tests judge by the simulator's
// inventory and log and by what scaler publishes, never by scaler's own records.
package cloud

import (
	"flag"
	"testing"

	"github.com/scaler/scaler/test/rigs/proctest"
)

// TestMain runs more tests at once than a small machine has cores, since most of their time goes on leases and
// rate limits. A -parallel flag is parsed later, and wins.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "10"); err != nil {
		panic(err)
	}
	proctest.MainWithoutRace(m)
}
