package main

import (
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// wire carries one direction of any number of connections.
type wire struct {
	// flow is locked while the wire is cut.
	flow sync.RWMutex
	// generation moves on when the connections made so far are to break.
	generation atomic.Int64
	// delay holds up each read of up to 32 KiB, so it bounds the bandwidth too.
	delay atomic.Int64
}

// link is one worker's only way to the cluster.
type link struct{ up, down wire }

func (w *wire) carry(to, from net.Conn) {
	defer to.Close()
	defer from.Close()
	generation, buffer := w.generation.Load(), make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		time.Sleep(time.Duration(w.delay.Load()))
		w.flow.RLock()
		broken := w.generation.Load() != generation
		w.flow.RUnlock()
		if err != nil || broken {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// cut stops the traffic without a word. What is sent until mend is lost with its connection, or else arrives late.
func cut(lose bool, wires ...*wire) (mend func()) {
	for _, w := range wires {
		w.flow.Lock()
	}
	return func() {
		for _, w := range wires {
			if lose {
				w.generation.Add(1)
			}
			w.flow.Unlock()
		}
	}
}

func slow(delay time.Duration, wires ...*wire) {
	for _, w := range wires {
		w.delay.Store(int64(delay))
	}
}

// network is the proxies on loopback.
type network struct{ listeners []net.Listener }

func (n *network) listen(serve func(net.Conn)) (address string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	n.listeners = append(n.listeners, listener)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go serve(conn)
		}
	}()
	return listener.Addr().String(), nil
}

// proxy returns an address that leads to the target over two wires.
func (n *network) proxy(target string, out, back *wire) (address string, err error) {
	return n.listen(func(client net.Conn) {
		server, err := net.Dial("tcp", target)
		if err != nil {
			_ = client.Close()
			return
		}
		go out.carry(server, client)
		back.carry(client, server)
	})
}

func (n *network) close() {
	for _, listener := range n.listeners {
		_ = listener.Close()
	}
}
