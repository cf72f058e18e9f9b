package main

import (
	"net"
	"strings"
	"sync"
	"sync/atomic"
)

// link is one worker's only way to the cluster: a loopback proxy for each server.
type link struct {
	listeners []net.Listener
	// flow is locked while the link is cut.
	flow sync.RWMutex
	// generation moves on when the connections made so far are to break.
	generation atomic.Int64
}

func newLink(servers []string) (*link, error) {
	l := &link{}
	for _, server := range servers {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			l.close()
			return nil, err
		}
		l.listeners = append(l.listeners, listener)
		go l.serve(listener, server)
	}
	return l, nil
}

func (l *link) url() string {
	var addresses []string
	for _, listener := range l.listeners {
		addresses = append(addresses, listener.Addr().String())
	}
	return natsURL(addresses)
}

func natsURL(addresses []string) string { return "nats://" + strings.Join(addresses, ",nats://") }

func (l *link) serve(listener net.Listener, address string) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial("tcp", address)
		if err != nil {
			_ = client.Close()
			continue
		}
		generation := l.generation.Load()
		go l.forward(server, client, generation)
		go l.forward(client, server, generation)
	}
}

func (l *link) forward(to, from net.Conn, generation int64) {
	defer to.Close()
	defer from.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		l.flow.RLock()
		broken := l.generation.Load() != generation
		l.flow.RUnlock()
		if err != nil || broken {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// cut stops the traffic both ways without a word.
func (l *link) cut() { l.flow.Lock() }

// mend ends a cut. What was sent meanwhile is lost with its connection, or else arrives late.
func (l *link) mend(lose bool) {
	if lose {
		l.generation.Add(1)
	}
	l.flow.Unlock()
}

func (l *link) close() {
	for _, listener := range l.listeners {
		_ = listener.Close()
	}
}
