package hcloud

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// selects knows the terms k, !k, k=v, k==v and k!=v.
func selects(selector string, labels map[string]string) bool {
	for term := range strings.FieldsFuncSeq(selector, func(r rune) bool { return r == ',' }) {
		key, want, compares := strings.Cut(strings.Replace(term, "==", "=", 1), "=")
		value, has := labels[strings.Trim(key, "!")]
		if holds := has && (!compares || value == want); holds == strings.Contains(key, "!") {
			return false
		}
	}
	return true
}

// writePage takes items oldest first, which is also by id.
func writePage[T any](c *Cloud, w http.ResponseWriter, r *http.Request, key string, items []T, mostPerPage int) *refusal {
	if strings.HasSuffix(r.URL.Query().Get("sort"), ":desc") {
		slices.Reverse(items)
	}
	page, size := number(r, "page", 1), min(number(r, "per_page", defaultPageSize), mostPerPage)
	last := max((len(items)+size-1)/size, 1)
	paging := map[string]*int{"page": &page, "per_page": &size, "previous_page": nil, "next_page": nil, "last_page": nil, "total_entries": nil}
	if page > 1 {
		paging["previous_page"] = new(page - 1)
	}
	if page < last {
		paging["next_page"] = new(page + 1)
	}
	if !c.quirks.NoTotals {
		paging["last_page"], paging["total_entries"] = &last, new(len(items))
	}
	shown := append([]T{}, items[min((page-1)*size, len(items)):min(page*size, len(items))]...)
	writeJSON(w, http.StatusOK, map[string]any{key: shown, "meta": map[string]map[string]*int{"pagination": paging}})
	return nil
}

func (c *Cloud) serveList(w http.ResponseWriter, r *http.Request, now time.Time) *refusal {
	var found []schema.Server
	query := r.URL.Query()
	for _, s := range c.servers {
		if !s.goneBy(now) && !now.Before(s.listed) && (!query.Has("name") || query.Get("name") == s.Name) && selects(query.Get("label_selector"), s.Labels) {
			found = append(found, c.describe(s, now))
		}
	}
	return writePage(c, w, r, "servers", found, c.pageSize)
}

func (c *Cloud) serveGet(w http.ResponseWriter, r *http.Request, now time.Time) *refusal {
	s := c.find(r.PathValue("id"), now)
	if s == nil {
		return notFound
	}
	writeJSON(w, http.StatusOK, schema.ServerGetResponse{Server: c.describe(s, now)})
	return nil
}

func (c *Cloud) serveActions(w http.ResponseWriter, r *http.Request, now time.Time) *refusal {
	var found []schema.Action
	wanted := r.URL.Query()["status"]
	for _, a := range c.actions {
		if body := a.body(now); len(wanted) == 0 || slices.Contains(wanted, body.Status) {
			found = append(found, body)
		}
	}
	return writePage(c, w, r, "actions", found, maxPageSize)
}

func (c *Cloud) isLocked(s *server, now time.Time) bool {
	return !s.live() || c.quirks.LockedWhileCreated && now.Before(s.booted)
}

func (c *Cloud) describe(s *server, now time.Time) schema.Server {
	body := schema.Server{
		ID: s.id, Name: s.Name, Status: s.status(now), Created: s.created.UTC().Truncate(time.Second), Labels: s.Labels,
		ServerType: serverTypes[s.Type], Location: schema.Location{Name: s.Location}, Locked: c.isLocked(s, now),
		Protection: schema.ServerProtection{Delete: s.Protected, Rebuild: s.Protected},
	}
	if !s.NoIPv4 {
		body.PublicNet.IPv4.IP = fmt.Sprint("192.0.2.", 1+s.id%254)
	}
	if !s.NoIPv6 {
		body.PublicNet.IPv6.IP = fmt.Sprintf("2001:db8:%x::/64", uint16(s.id))
	}
	for i, network := range s.Networks {
		body.PrivateNet = append(body.PrivateNet, schema.ServerPrivateNet{Network: network, IP: fmt.Sprintf("10.%d.0.%d", i, 1+s.id%254)})
	}
	return body
}

func (a *action) body(now time.Time) schema.Action {
	body := schema.Action{
		ID: a.id, Command: a.command, Status: "running", Started: a.started.UTC().Truncate(time.Second),
		Resources: []schema.ActionResourceReference{{ID: a.server, Type: "server"}},
	}
	if !now.Before(a.ended) {
		body.Status, body.Progress, body.Finished = "success", 100, new(a.ended.UTC())
		if a.code != "" {
			body.Status, body.Error = "error", &schema.ActionError{Code: a.code, Message: "the action failed"}
		}
	}
	return body
}
