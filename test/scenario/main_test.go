package scenario

import (
	"flag"
	"testing"
)

// TestMain runs more tests at once than a small machine has cores, since most of their time goes on leases and
// timeouts. A -parallel flag is parsed later, and wins.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	m.Run()
}
