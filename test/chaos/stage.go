package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/broker/embedded"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
)

const (
	serverCount, workerCount = 3, 3
	lease                    = 4 * time.Second
	namespace                = events.DefaultNamespace
)

// Nothing may go round a link. Without no_advertise a worker would learn the servers' own addresses. The servers tell
// each other of the routes' addresses whatever that says, so they advertise one that leads nowhere.
const serverConfig = `server_name: %s
listen: %s
http: %s
jetstream {store_dir: %q, sync_interval: always}
cluster {name: chaos, listen: %s, no_advertise: true, advertise: %q, routes: ["nats-route://%s"]}
`

var streams = []string{namespace.RequestsStream(), namespace.ResultsStream(), "SCALE_STATE", namespace.HistoryStream()}

// stage is the processes of a round, and the connection through which it watches them.
type stage struct {
	servers, workers []*program
	gateway          *program
	keys             keyring
	network
	// links go with workers, and monitors with servers. routes[i][j] carries all that server i sends to server j.
	links    []*link
	monitors []string
	routes   [serverCount][serverCount]wire
	conn     *nats.Conn
	js       jetstream.JetStream
}

// open starts everything. The caller closes the stage even after an error.
func (s *stage) open(programs, worker, dir, config, gateway string) error {
	addresses, err := s.addServers(filepath.Join(programs, "nats-server"), dir)
	if err != nil {
		return err
	}
	if err := s.addWorkers(worker, dir, config, addresses); err != nil {
		return err
	}
	s.gateway, err = newProgram(dir, "gateway", proctest.Command{
		Path: filepath.Join(programs, "scaler-publisher"),
		Args: []string{"serve", "--listen", gateway, "--nats-url", natsURL(addresses), "--log-level", "debug"},
	})
	if err != nil {
		return err
	}
	if err := startAll(slices.Concat(s.servers, s.scalers())); err != nil {
		return err
	}
	s.conn, err = nats.Connect(natsURL(addresses),
		nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.ReconnectWait(200*time.Millisecond), nats.ReconnectBufSize(-1))
	if err != nil {
		return err
	}
	s.js, err = jetstream.New(s.conn)
	return err
}

// scalers lists the programs that are scaler's own.
func (s *stage) scalers() []*program {
	if s.gateway == nil {
		return s.workers
	}
	return append(slices.Clone(s.workers), s.gateway)
}

func freeAddresses(count int) (addresses []string, err error) {
	for range count {
		port, err := embedded.FreePort()
		if err != nil {
			return nil, err
		}
		addresses = append(addresses, fmt.Sprint("127.0.0.1:", port))
	}
	return addresses, nil
}

func (s *stage) addServers(path, dir string) ([]string, error) {
	addresses, err := freeAddresses(3 * serverCount)
	if err != nil {
		return nil, err
	}
	clients, routes := addresses[:serverCount], addresses[serverCount:2*serverCount]
	s.monitors = addresses[2*serverCount:]
	nowhere, err := s.listen(func(conn net.Conn) { _ = conn.Close() })
	if err != nil {
		return nil, err
	}
	for i := range serverCount {
		var peers []string
		for _, j := range othersThan(i) {
			peer, err := s.proxy(routes[j], &s.routes[i][j], &s.routes[j][i])
			if err != nil {
				return nil, err
			}
			peers = append(peers, peer)
		}
		name := fmt.Sprint("nats-", i)
		file := filepath.Join(dir, name+".conf")
		config := fmt.Appendf(nil, serverConfig, name, clients[i], s.monitors[i], filepath.Join(dir, name), routes[i], nowhere, strings.Join(peers, `", "nats-route://`))
		if err := os.WriteFile(file, config, 0o600); err != nil {
			return nil, err
		}
		server, err := newProgram(dir, name, proctest.Command{Path: path, Args: []string{"--config", file}})
		if err != nil {
			return nil, err
		}
		s.servers = append(s.servers, server)
	}
	return clients, nil
}

func othersThan(server int) []int {
	return []int{(server + 1) % serverCount, (server + 2) % serverCount}
}

func natsURL(addresses []string) string { return "nats://" + strings.Join(addresses, ",nats://") }

func (s *stage) addWorkers(path, dir, config string, servers []string) error {
	for i := range workerCount {
		l, proxies := &link{}, []string{}
		for _, server := range servers {
			proxy, err := s.proxy(server, &l.up, &l.down)
			if err != nil {
				return err
			}
			proxies = append(proxies, proxy)
		}
		s.links = append(s.links, l)
		args := []string{"--config", config, "--nats-url", natsURL(proxies), "--lease", lease.String(), "--replicas", fmt.Sprint(serverCount)}
		worker, err := newProgram(dir, fmt.Sprint("worker-", i), proctest.Command{Path: path, Args: args})
		if err != nil {
			return err
		}
		worker.keys = &s.keys
		s.workers = append(s.workers, worker)
	}
	return nil
}

func startAll(programs []*program) error {
	var errs []error
	for _, p := range programs {
		errs = append(errs, p.start())
	}
	return errors.Join(errs...)
}

// info describes a stream as its leader sees it.
func (s *stage) info(ctx context.Context, name string) (*jetstream.StreamInfo, error) {
	stream, err := s.js.Stream(ctx, name)
	if err != nil {
		return nil, err
	}
	info := stream.CachedInfo()
	if info.Cluster == nil || info.Cluster.Leader == "" {
		return nil, fmt.Errorf("%s has no leader", name)
	}
	return info, nil
}

// awaitStream waits until a stream's description is as wanted, and returns it.
func (s *stage) awaitStream(ctx context.Context, name, what string, holds func(*jetstream.StreamInfo) bool) (info *jetstream.StreamInfo, err error) {
	err = insist(ctx, fmt.Sprintf("wait for %s %s", name, what), func(ctx context.Context) (err error) {
		if info, err = s.info(ctx, name); err == nil && !holds(info) {
			return errNotYet
		}
		return err
	})
	return info, err
}

func (s *stage) awaitLeader(ctx context.Context, name string) (*jetstream.StreamInfo, error) {
	return s.awaitStream(ctx, name, "to have a leader", func(*jetstream.StreamInfo) bool { return true })
}

// awaitCluster waits until every stream has a leader and two replicas that keep up with it, and every server is healthy.
// A leader alone would take a server that has just lost its disk for current.
func (s *stage) awaitCluster(ctx context.Context) error {
	for _, name := range streams {
		_, err := s.awaitStream(ctx, name, "to be on every server", func(info *jetstream.StreamInfo) bool {
			replicas := info.Cluster.Replicas
			return len(replicas) == serverCount-1 && !slices.ContainsFunc(replicas, func(p *jetstream.PeerInfo) bool { return !p.Current })
		})
		if err != nil {
			return err
		}
	}
	return insist(ctx, "wait for the servers to be healthy", s.checkHealth)
}

func (s *stage) checkHealth(ctx context.Context) error {
	for i, monitor := range s.monitors {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+monitor+"/healthz", nil)
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		why, _ := io.ReadAll(response.Body)
		if _ = response.Body.Close(); response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s: %s", s.servers[i].name, why)
		}
	}
	return nil
}

// close leaves nothing running. Its error names the programs that ended without being killed.
func (s *stage) close() error {
	if s.conn != nil {
		s.conn.Close()
	}
	var deaths []error
	for _, p := range slices.Concat(s.scalers(), s.servers) {
		p.close()
		deaths = append(deaths, p.died)
	}
	s.network.close()
	return errors.Join(deaths...)
}
