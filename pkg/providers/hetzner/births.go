package hetzner

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/scaler/scaler/pkg/providers"
)

const (
	// youth is how long a server that has not been seen running may be off on its way up.
	youth = 15 * time.Minute
	// followUpTime is how soon after a create its further actions begin. Later ones are somebody else's.
	followUpTime = time.Minute
	// absenceTime is how long a server is remembered once lists lack it, on top of the time that they may lag.
	absenceTime = 2 * time.Minute
	// maxActionPages keeps a project with a long history of failures from using up the budget.
	maxActionPages = 10

	createCommand = "create_server"
	startCommand  = "start_server"
)

var followUps = []string{startCommand, "attach_to_network", "apply_firewall"}

// births follows servers until their creation has ended. An accepted create can still fail, and a server's status
// does not tell. All of this can be read from the cloud again, except which group a vanished server was of.
type births struct {
	mu   sync.Mutex
	byID map[int64]*birth
}

type birth struct {
	server *hcloud.Server
	// seen is when a list or a reply last showed the server.
	seen time.Time
	// over is set once the creation is known to have ended, with failure or without.
	over    bool
	failure error
	// shown is set once the failure has been reported on a listed server, or the server is being deleted.
	shown bool
}

// note must be called under the lock.
func (b *births) note(server *hcloud.Server) *birth {
	if b.byID == nil {
		b.byID = map[int64]*birth{}
	}
	if b.byID[server.ID] == nil {
		b.byID[server.ID] = &birth{}
	}
	entry := b.byID[server.ID]
	entry.server, entry.seen = server, time.Now()
	return entry
}

// expect notes a server that lists may not show yet.
func (b *births) expect(server *hcloud.Server) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.note(server)
}

// dismiss notes that a server is being deleted, so that its absence needs no explanation.
func (b *births) dismiss(id int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if entry := b.byID[id]; entry != nil {
		entry.over, entry.shown = true, true
	}
}

// inDoubt takes in a list, and tells whether the creation of any server may have failed, and since when.
func (b *births) inDoubt(listed []*hcloud.Server) (since time.Time, found bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, server := range listed {
		entry := b.note(server)
		if server.Status == hcloud.ServerStatusDeleting || server.Status == hcloud.ServerStatusRunning && !isYoung(server) {
			entry.over = true
		}
	}
	for _, entry := range b.byID {
		if created := entry.server.Created; !entry.over && isOwn(entry.server) && (!found || created.Before(since)) {
			since, found = created, true
		}
	}
	return since, found
}

// judge gives each server its state, from a list and the actions that had failed after it was read.
// A server that the cloud took away when its creation failed is among them, so that the worker learns the cause.
func (b *births) judge(listed []*hcloud.Server, failed []*hcloud.Action, settleTime time.Duration) []member {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, action := range failed {
		for _, resource := range action.Resources {
			if entry := b.byID[resource.ID]; resource.Type == hcloud.ActionResourceTypeServer && entry != nil && !entry.over && ruins(action, entry.server) {
				entry.over, entry.failure = true, failureOf(action, entry.server)
			}
		}
	}
	members, present := make([]member, 0, len(listed)), map[int64]bool{}
	for _, server := range listed {
		entry := b.note(server)
		if server.Status == hcloud.ServerStatusRunning || server.Status == hcloud.ServerStatusOff && !isYoung(server) {
			entry.over = true
		}
		present[server.ID], entry.shown = true, entry.shown || entry.failure != nil
		members = append(members, entry.member())
	}
	for id, entry := range b.byID {
		switch {
		case present[id]:
		case time.Since(entry.seen) > settleTime+absenceTime:
			delete(b.byID, id)
		case entry.failure != nil && !entry.shown:
			members = append(members, entry.member())
		}
	}
	return members
}

func (b *birth) member() member {
	m := member{Server: b.server, state: providers.Pending}
	switch status := b.server.Status; {
	case status == hcloud.ServerStatusDeleting:
		m.state, m.failure = providers.Removing, b.failure
	case b.failure != nil:
		m.state, m.failure = providers.Failed, b.failure
	case status == hcloud.ServerStatusRunning, status == hcloud.ServerStatusMigrating && (b.over || !isYoung(b.server)):
		m.state = providers.Ready
	case status == hcloud.ServerStatusStopping, status == hcloud.ServerStatusOff && b.over:
		m.state = providers.Stopped
	}
	return m
}

func isYoung(server *hcloud.Server) bool { return time.Since(server.Created) < youth }

func isOwn(server *hcloud.Server) bool { return server.Labels[stepLabel] != "" }

// ruins tells whether a failed action was part of making one of scaler's servers.
func ruins(action *hcloud.Action, server *hcloud.Server) bool {
	if !isOwn(server) || action.Command == startCommand && server.Status == hcloud.ServerStatusRunning {
		return false
	}
	return action.Command == createCommand || slices.Contains(followUps, action.Command) && action.Started.Sub(server.Created) < followUpTime
}

func failureOf(action *hcloud.Action, server *hcloud.Server) error {
	code := hcloud.ErrorCode(action.ErrorCode)
	kind := kinds[code]
	if !slices.Contains([]providers.Kind{providers.OutOfStock, providers.Quota, providers.Permanent}, kind) {
		kind = providers.Transient
	}
	text := fmt.Sprintf("%s failed for server %d: %s (%s)", action.Command, server.ID, action.ErrorMessage, code)
	return ofSpec(&providers.Error{Kind: kind, Err: &refusal{code, text}})
}

// failedActions returns the failed actions of the project's servers, back to a time. One request answers for all
// servers, and needs no action id, which a crash would lose. New failures only push older ones to later pages.
func (p *provider) failedActions(ctx context.Context, since time.Time) (failed []*hcloud.Action, err error) {
	token, err := p.token()
	if err != nil {
		return nil, err
	}
	for number := 1; number <= maxActionPages; number++ {
		var page []*hcloud.Action
		var response *hcloud.Response
		err := p.read(ctx, "list failed actions", func(client *hcloud.Client) (_ *hcloud.Response, err error) {
			page, response, err = client.Server.Action.List(ctx, hcloud.ActionListOpts{
				ListOpts: hcloud.ListOpts{Page: number, PerPage: pageSize},
				Status:   []hcloud.ActionStatus{hcloud.ActionStatusError}, Sort: []string{"id:desc"},
			})
			return response, err
		})
		if err != nil {
			return nil, err
		}
		for _, action := range page {
			if action.Status == hcloud.ActionStatusError {
				action.ErrorMessage = safe(action.ErrorMessage, token, "")
				failed = append(failed, action)
			}
		}
		if len(page) == 0 || orZero(response.Meta.Pagination).NextPage == 0 || page[len(page)-1].Started.Before(since.Add(-followUpTime)) {
			break
		}
	}
	return failed, nil
}
