package storetest

import (
	"io"
	"net"
	"strings"
	"sync"
	"testing"
)

// Proxy is a link to one server, on loopback.
type Proxy struct {
	// URL is where clients connect.
	URL string
	// Sent is the traffic to the server, and Received that from it.
	Sent, Received Valve
}

// Valve holds back the traffic of one direction, and loses none of it.
type Valve struct {
	mu sync.Mutex
	// opened is nil while traffic flows.
	opened chan struct{}
}

// Hold stops the traffic.
func (v *Valve) Hold() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.opened == nil {
		v.opened = make(chan struct{})
	}
}

// Release lets it go on.
func (v *Valve) Release() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.opened != nil {
		close(v.opened)
		v.opened = nil
	}
}

type valvedWriter struct {
	valve *Valve
	to    io.Writer
}

func (w valvedWriter) Write(data []byte) (int, error) {
	w.valve.mu.Lock()
	opened := w.valve.opened
	w.valve.mu.Unlock()
	if opened != nil {
		<-opened
	}
	return w.to.Write(data)
}

// NewProxy forwards to the server at url until the test ends.
func NewProxy(t testing.TB, url string) *Proxy {
	t.Helper()
	p, stop, err := StartProxy(url)
	Must(t, err)
	t.Cleanup(stop)
	return p
}

// StartProxy is NewProxy outside a test.
func StartProxy(url string) (p *Proxy, stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	p = &Proxy{URL: "nats://" + listener.Addr().String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", strings.TrimPrefix(url, "nats://"))
			if err != nil {
				_ = client.Close()
				continue
			}
			go forward(server, client, &p.Sent)
			go forward(client, server, &p.Received)
		}
	}()
	return p, func() {
		_ = listener.Close()
		p.Sent.Release()
		p.Received.Release()
	}, nil
}

func forward(to, from net.Conn, valve *Valve) {
	_, _ = io.Copy(valvedWriter{valve, to}, from)
	_ = to.Close()
	_ = from.Close()
}
