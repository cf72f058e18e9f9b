package statuspage

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/history"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
)

const (
	maxSearch, maxReadings = 1024, 8
	// shownFinds is where each kind of match stops.
	shownFinds = 20
	// searchedResults is how many results of one id are looked at, and searchedUnread how many unread requests.
	searchedResults, searchedUnread = 200, 2000
)

type foundRequest struct {
	Group string `json:"group"`
	// It has one of these.
	Result *result               `json:"result,omitempty"`
	Open   *events.RequestStatus `json:"open,omitempty"`
	Unread bool                  `json:"unread,omitempty"`
}

// foundClaim and foundNode have Live while they exist, and else the history's Last entry.
type foundClaim struct {
	Group  string               `json:"group"`
	Name   string               `json:"name"`
	Source string               `json:"source"`
	Nodes  []string             `json:"nodes"`
	Live   *events.ClaimStatus  `json:"live,omitempty"`
	Last   *events.HistoryEntry `json:"last,omitempty"`
}

type foundNode struct {
	Group string               `json:"group"`
	ID    string               `json:"id"`
	Live  *events.NodeStatus   `json:"live,omitempty"`
	Last  *events.HistoryEntry `json:"last,omitempty"`
}

type finds struct {
	Requests []foundRequest `json:"requests,omitempty"`
	Claims   []foundClaim   `json:"claims,omitempty"`
	Nodes    []foundNode    `json:"nodes,omitempty"`
}

type findView struct {
	viewer
	finds
	Groups    []row  `json:"groups"`
	NoHistory string `json:"noHistory,omitempty"`
}

// find looks for a whole id or name: in the records and the results, and then in the history, which may take longer.
func (p *Page) find(ctx context.Context, text string, who status.Viewer) (findView, error) {
	if text = strings.TrimSpace(text); text == "" || len(text) > maxSearch {
		return findView{}, fmt.Errorf("%w: q must have from 1 to %d bytes", errBadQuery, maxSearch)
	}
	o, err := p.overview(ctx)
	if err != nil {
		return findView{}, err
	}
	key := fmt.Sprintf("%q %t %s", text, who.Confined, who.Source)
	live, err := p.liveFinds.get(ctx, key, 0, func(ctx context.Context) (finds, error) { return p.findLive(ctx, text, who) })
	if err != nil {
		return findView{}, err
	}
	view := findView{viewer: p.viewer(who.Source), finds: live, Groups: p.rows(ctx, first(search(o.groups, text), shownFinds), who)}
	ctx, cancel := context.WithTimeout(ctx, historyWait)
	defer cancel()
	ended, err := p.pastFinds.get(ctx, key, o.lastLine, func(ctx context.Context) (finds, error) { return p.findPast(ctx, o, text, who) })
	view.NoHistory = whyNoHistory(err)
	view.Claims = slices.Concat(live.Claims, slices.DeleteFunc(slices.Clone(ended.Claims), func(c foundClaim) bool {
		return slices.ContainsFunc(live.Claims, c.same)
	}))
	view.Nodes = slices.Concat(live.Nodes, slices.DeleteFunc(slices.Clone(ended.Nodes), func(n foundNode) bool {
		return slices.ContainsFunc(live.Nodes, n.same)
	}))
	return view, nil
}

func (c foundClaim) same(other foundClaim) bool {
	return c.Group == other.Group && c.Source == other.Source
}

func (n foundNode) same(other foundNode) bool { return n.Group == other.Group && n.ID == other.ID }

func (p *Page) findLive(ctx context.Context, text string, who status.Viewer) (found finds, err error) {
	groups, err := p.wholes.get(ctx, "", 0, p.wholeFollower.List)
	if err != nil {
		return found, err
	}
	administered, unreadLeft := map[string]bool{}, searchedUnread
	for _, g := range groups {
		shown := who.See(g.Status(g.Served, time.Now()))
		if found.add(shown.Status, text); who.Administers(shown.Status) {
			administered[shown.Group] = true
		}
		if !g.Behind() || unreadLeft <= 0 {
			continue
		}
		unread, err := p.reader.Unread(ctx, g.Group, unreadLeft)
		if err != nil {
			return found, err
		}
		unreadLeft -= len(unread) + 1
		for _, stored := range unread {
			sent := p.store.Decode(stored, store.Generations{stored.Time})
			if request := sent.Request; names(text, request.Source, request.ID) && (shown.Others == nil || who.Owns(sent.Key.Source)) {
				found.Requests = append(found.Requests, foundRequest{Group: shown.Group, Unread: true, Open: &events.RequestStatus{
					ID: request.ID, Source: request.Source, Action: request.Action, Sequence: stored.Sequence, WaitingFor: "a worker to read it",
				}})
			}
		}
	}
	for _, pair := range readings(text) {
		results, err := p.findResults(ctx, pair[0], pair[1], who, administered)
		if err != nil {
			return found, err
		}
		found.Requests = append(found.Requests, results...)
	}
	return finds{first(found.Requests, shownFinds), first(found.Claims, shownFinds), first(found.Nodes, shownFinds)}, nil
}

// names reports whether text is an id, alone or as the publisher prints it.
func names(text, source, id string) bool { return text == id || text == source+"/"+id }

// readings are the pairs of source and id that text may name. Either may have slashes of its own.
func readings(text string) [][2]string {
	pairs := [][2]string{{"", text}}
	for i, c := range text {
		if c == '/' && i > 0 && i < len(text)-1 {
			pairs = append(pairs, [2]string{text[:i], text[i+1:]})
		}
	}
	return first(pairs, maxReadings)
}

func (f *finds) add(s events.Status, text string) {
	for _, open := range s.Open {
		if names(text, open.Source, open.ID) {
			f.Requests = append(f.Requests, foundRequest{Group: s.Group, Open: &open})
		}
	}
	for _, claim := range s.Claims {
		if names(text, claim.Source, claim.Name) {
			f.Claims = append(f.Claims, foundClaim{Group: s.Group, Name: claim.Name, Source: claim.Source, Nodes: first(claim.Nodes, shownRows), Live: &claim})
		}
	}
	for _, node := range s.Nodes {
		// A pool's node is found in its own group.
		if node.Group == "" && (node.ID == text || node.Name == text || node.ProviderID == text || slices.Contains(node.Addresses, text)) {
			f.Nodes = append(f.Nodes, foundNode{Group: s.Group, ID: node.ID, Live: &node})
		}
	}
}

func (p *Page) findResults(ctx context.Context, source, id string, who status.Viewer, administered map[string]bool) (found []foundRequest, err error) {
	if source == "" && len(administered) == 0 {
		source = who.Source
	}
	query := jsapi.Query{Sequence: 1, NextFor: p.resultFilter(events.Key{ID: events.Token(id)}, source)}
	for range searchedResults {
		message, err := p.getResult(ctx, query)
		if message == nil {
			return found, err
		}
		if r, err := events.DecodeResult(message.Data); err == nil && (administered[r.Group] || who.Owns(r.Source)) {
			found = slices.Insert(found, 0, foundRequest{Group: r.Group, Result: new(newResult(r))})
		}
		query.Sequence = message.Sequence + 1
	}
	return found, nil
}

func (p *Page) findPast(ctx context.Context, o *overview, text string, who status.Viewer) (found finds, err error) {
	scope := history.Scope{Viewer: who.Source}
	for _, g := range o.groups {
		if !g.History.At.IsZero() && !g.Pool() {
			scope.Groups = append(scope.Groups, g.Summary.Group)
		}
	}
	if len(scope.Groups) == 0 {
		return found, nil
	}
	queries := []history.Query{{Scope: scope, Node: text}}
	for _, pair := range readings(text) {
		queries = append(queries, history.Query{Scope: scope, Source: pair[0], Claim: pair[1]})
	}
	for _, query := range queries {
		for item, err := range p.history.Entries(ctx, query) {
			switch {
			case err != nil:
				return finds{}, err
			case item.Entry == nil:
			case query.Node != "":
				node := foundNode{Group: item.Entry.Group, ID: item.Entry.Node, Last: new(*item.Entry)}
				found.Nodes = last(append(slices.DeleteFunc(found.Nodes, node.same), node), shownFinds)
			default:
				found.addClaimEntry(*item.Entry)
			}
		}
	}
	return found, nil
}

func (f *finds) addClaimEntry(entry events.HistoryEntry) {
	claim := foundClaim{Group: entry.Group, Name: entry.Claim, Source: entry.Source, Last: &entry}
	if i := slices.IndexFunc(f.Claims, claim.same); i >= 0 {
		claim.Nodes = f.Claims[i].Nodes
		f.Claims = slices.Delete(f.Claims, i, i+1)
	}
	if !slices.Contains(claim.Nodes, entry.Node) {
		claim.Nodes = last(append(claim.Nodes, entry.Node), shownRows)
	}
	f.Claims = last(append(f.Claims, claim), shownFinds)
}
