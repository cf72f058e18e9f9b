// Package natscluster runs a JetStream cluster inside a test.
package natscluster

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/broker/embedded"
)

const (
	clusterSize     = 3
	electionTimeout = 2 * time.Minute
)

// Cluster is three servers in this process that form one JetStream cluster.
type Cluster struct {
	// Servers are named n0, n1 and n2, after their index. Each can be stopped and restarted.
	Servers []*embedded.Server
}

// Start returns a cluster that can place a stream with three replicas. Its data goes under dir.
func Start(dir string, logger zerolog.Logger) (*Cluster, error) {
	return StartWith(embedded.Options{Dir: dir, Logger: logger})
}

// StartWith is Start for members that have further options. Port is ignored.
func StartWith(options embedded.Options) (*Cluster, error) {
	cluster := &Cluster{}
	if err := cluster.start(options); err != nil {
		cluster.Stop()
		return nil, err
	}
	return cluster, nil
}

func (c *Cluster) start(shared embedded.Options) (err error) {
	var routePorts [clusterSize]int
	for i := range routePorts {
		if routePorts[i], err = embedded.FreePort(); err != nil {
			return err
		}
	}
	for i, routePort := range routePorts {
		name := fmt.Sprintf("n%d", i)
		port, err := embedded.FreePort()
		if err != nil {
			return err
		}
		options := shared
		options.Dir, options.Port, options.Logger = filepath.Join(shared.Dir, name), port, shared.Logger.With().Str("server", name).Logger()
		options.Customize = func(settings *server.Options) {
			settings.ServerName = name
			settings.Cluster = server.ClusterOpts{Name: "scaler", Host: settings.Host, Port: routePort}
			for _, peer := range routePorts {
				settings.Routes = append(settings.Routes, &url.URL{Scheme: "nats-route", Host: fmt.Sprint(settings.Host, ":", peer)})
			}
		}
		member, err := embedded.Start(options)
		if err != nil {
			return err
		}
		c.Servers = append(c.Servers, member)
	}
	return c.WaitReady()
}

// URL lists every member's address, as nats.Connect takes them.
func (c *Cluster) URL() string {
	var urls []string
	for _, member := range c.Servers {
		urls = append(urls, member.URL())
	}
	return strings.Join(urls, ",")
}

// WaitReady waits until the running members have a leader that knows them all, and have caught up with it.
func (c *Cluster) WaitReady() error {
	for deadline := time.Now().Add(electionTimeout); !c.ready(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			return errors.New("the embedded cluster elected no leader")
		}
	}
	return nil
}

func (c *Cluster) ready() bool {
	running, known := 0, 0
	for _, member := range c.Servers {
		ns := member.NATS()
		if ns == nil {
			continue
		}
		running++
		if !ns.JetStreamIsCurrent() {
			return false
		}
		if ns.JetStreamIsLeader() {
			known = len(ns.JetStreamClusterPeers())
		}
	}
	return running > 0 && known >= running
}

// Stop shuts every member down.
func (c *Cluster) Stop() {
	for _, member := range c.Servers {
		member.Stop()
	}
}
