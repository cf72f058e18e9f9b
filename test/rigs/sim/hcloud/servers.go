package hcloud

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

const createCommand = "create_server"

// Doom is an action of a new server that fails, with this error code, when the boot time is over.
type Doom struct{ Command, Code string }

// Server is what the simulator was told about a server.
type Server struct {
	ID, Name                     string
	Type, Image, Location        string
	UserData                     string
	Labels                       map[string]string
	SSHKeys, Networks, Firewalls []int64
	PlacementGroup               int64
	NoIPv4, NoIPv6, Protected    bool
	// Status, if set, is shown in place of running.
	Status string
}

type server struct {
	Server
	id   int64
	doom Doom
	// vanishes is set if the server goes when its doom strikes.
	vanishes bool
	// The server's life, in order. The last two are zero until it is deleted.
	created, listed, booted, deleted, gone time.Time
}

type action struct {
	id             int64
	command        string
	server         int64
	started, ended time.Time
	// code is the error that it ends with, or "".
	code string
}

func (s *server) live() bool { return s.deleted.IsZero() }

func (s *server) goneBy(now time.Time) bool { return !s.live() && !now.Before(s.gone) }

func (s *server) status(now time.Time) string {
	third := s.booted.Sub(s.created) / 3
	switch {
	case !s.live():
		return "deleting"
	case now.Before(s.created.Add(third)):
		return "initializing"
	case now.Before(s.created.Add(2 * third)), s.doom.Command == createCommand, s.doom.Command == "start_server":
		return "off"
	case now.Before(s.booted):
		return "starting"
	}
	return cmp.Or(s.Status, "running")
}

// at runs use under the lock, once the servers that were due to vanish have done so.
func (c *Cloud) at(use func(now time.Time)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	for _, s := range c.servers {
		if s.vanishes && !now.Before(s.booted) {
			c.delete(s, s.booted, 0)
		}
	}
	use(now)
}

func (c *Cloud) historyOf(group string) *simkit.History {
	if c.history[group] == nil {
		c.history[group] = &simkit.History{}
	}
	return c.history[group]
}

func (c *Cloud) add(described Server, now time.Time, bootTime time.Duration) *server {
	s := &server{Server: described, id: c.newID(), created: now, listed: now.Add(c.listLag), booted: now.Add(bootTime)}
	s.ID, s.Labels = strconv.FormatInt(s.id, 10), maps.Clone(s.Labels)
	s.Name = cmp.Or(s.Name, fmt.Sprint("server-", s.id))
	c.servers = append(c.servers, s)
	c.historyOf(s.Labels[GroupLabel]).Add(s.ID)
	return s
}

func (c *Cloud) act(s *server, command string, started, ended time.Time) *action {
	a := &action{id: c.newID(), command: command, server: s.id, started: started, ended: ended}
	if s.doom.Command == command {
		a.code = s.doom.Code
	}
	c.actions = append(c.actions, a)
	return a
}

func (c *Cloud) delete(s *server, now time.Time, takes time.Duration) {
	if s.live() {
		s.deleted, s.gone = now, now.Add(takes)
		c.historyOf(s.Labels[GroupLabel]).Delete(s.ID)
	}
}

func (c *Cloud) find(id string, now time.Time) *server {
	if i := slices.IndexFunc(c.servers, func(s *server) bool { return s.ID == id && !s.goneBy(now) }); i >= 0 {
		return c.servers[i]
	}
	return nil
}

// Servers returns the servers that are not on their way out, oldest first.
func (c *Cloud) Servers() (servers []Server) {
	c.at(func(time.Time) {
		for _, s := range c.servers {
			if s.live() {
				described := s.Server
				described.Labels = maps.Clone(s.Labels)
				servers = append(servers, described)
			}
		}
	})
	return servers
}

// UserData implements [simkit.Carrier].
func (c *Cloud) UserData(id string) (userData string) {
	c.at(func(time.Time) {
		if i := slices.IndexFunc(c.servers, func(s *server) bool { return s.ID == id }); i >= 0 {
			userData = c.servers[i].UserData
		}
	})
	return userData
}

// Inventory implements [simkit.Cloud].
func (c *Cloud) Inventory(group string) (ids []string) {
	for _, s := range c.Servers() {
		if s.Labels[GroupLabel] == group {
			ids = append(ids, s.ID)
		}
	}
	return ids
}

// History implements [simkit.Cloud].
func (c *Cloud) History(group string) (history simkit.History) {
	c.at(func(time.Time) { history = c.historyOf(group).Clone() })
	return history
}

// AddServer makes a ready server, as a person at the console would, and returns its id. Empty fields get defaults.
func (c *Cloud) AddServer(s Server) (id string) {
	s.Type, s.Location = cmp.Or(s.Type, "cpx22"), cmp.Or(s.Location, "fsn1")
	c.at(func(now time.Time) { id = c.add(s, now, 0).ID })
	return id
}

// AddOutside implements [simkit.Cloud].
func (c *Cloud) AddOutside(group string, count int) []string {
	ids := make([]string, count)
	for i := range ids {
		ids[i] = c.AddServer(Server{Labels: map[string]string{GroupLabel: group}})
	}
	return ids
}

func (c *Cloud) with(id string, use func(s *server, now time.Time)) {
	c.at(func(now time.Time) {
		if s := c.find(id, now); s != nil {
			use(s, now)
		}
	})
}

// Edit changes a server, as a person at the console would.
func (c *Cloud) Edit(id string, change func(*Server)) {
	c.with(id, func(s *server, _ time.Time) { change(&s.Server) })
}

// DeleteOutside implements [simkit.Cloud].
func (c *Cloud) DeleteOutside(_, id string) {
	c.with(id, func(s *server, now time.Time) { c.delete(s, now, 0) })
}

// Protect implements [simkit.Cloud].
func (c *Cloud) Protect(_, id string, protected bool) {
	c.Edit(id, func(s *Server) { s.Protected = protected })
}

// FailAction records an action on a server that has just failed.
func (c *Cloud) FailAction(id string, doom Doom) {
	c.with(id, func(s *server, now time.Time) { c.act(s, doom.Command, now, now).code = doom.Code })
}

// Age moves the creation of every server, and every action, so far into the past.
func (c *Cloud) Age(d time.Duration) {
	c.locked(func() {
		for _, s := range c.servers {
			s.created, s.listed, s.booted = s.created.Add(-d), s.listed.Add(-d), s.booted.Add(-d)
		}
		for _, a := range c.actions {
			a.started, a.ended = a.started.Add(-d), a.ended.Add(-d)
		}
	})
}
