package embedded

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// reserved keeps open a UDP socket for each port that FreePort has returned. That leaves the TCP port free,
// and tells every other caller, in any process, that it is spoken for.
var reserved sync.Map

// FreePort returns a loopback port that nothing listens on, for a listener that starts later or restarts.
// It lies below the range that systems give to outgoing connections and to listeners on port 0,
// so none of those takes it in the meantime.
func FreePort() (int, error) {
	const first, count, tries = 12000, 18000, 100
	var err error
	for range tries {
		port := first + rand.IntN(count)
		var reservation net.PacketConn
		if reservation, err = net.ListenPacket("udp", address(port)); err != nil {
			continue
		}
		reserved.Store(port, reservation)
		var listener net.Listener
		if listener, err = net.Listen("tcp", address(port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, fmt.Errorf("no free port on %s in %d tries: %w", host, tries, err)
}
