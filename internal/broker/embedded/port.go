package embedded

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// handedOut holds the ports that FreePort has returned and that may not be bound yet.
var handedOut sync.Map

// FreePort returns a loopback port that nothing listens on, for a listener that starts later or restarts.
// It lies below the range that systems give to outgoing connections and to listeners on port 0,
// so none of those takes it in the meantime.
func FreePort() (int, error) {
	const first, count, tries = 12000, 18000, 100
	var err error
	for range tries {
		port := first + rand.IntN(count)
		if _, taken := handedOut.LoadOrStore(port, struct{}{}); taken {
			continue
		}
		var listener net.Listener
		if listener, err = net.Listen("tcp", address(port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, fmt.Errorf("no free port on %s in %d tries: %w", host, tries, err)
}
