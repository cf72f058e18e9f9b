package metal

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

type link struct {
	Href string `json:"href"`
}

type slug struct {
	Slug string `json:"slug"`
}

type code struct {
	Code string `json:"code"`
}

type address struct {
	Address    string `json:"address"`
	Family     int    `json:"address_family"`
	Public     bool   `json:"public"`
	Management bool   `json:"management"`
}

type deviceBody struct {
	ID           string    `json:"id"`
	ShortID      string    `json:"short_id"`
	Href         string    `json:"href"`
	Hostname     string    `json:"hostname"`
	State        string    `json:"state"`
	Tags         []string  `json:"tags"`
	Locked       bool      `json:"locked"`
	CreatedAt    string    `json:"created_at"`
	Billing      string    `json:"billing_cycle"`
	Plan         slug      `json:"plan"`
	OS           slug      `json:"operating_system"`
	Metro        code      `json:"metro"`
	Facility     code      `json:"facility"`
	Project      link      `json:"project"`
	Addresses    []address `json:"ip_addresses"`
	Reservation  *link     `json:"hardware_reservation"`
	UserData     string    `json:"userdata"`
	RootPassword string    `json:"root_password"`
}

type pageMeta struct {
	Total       int   `json:"total"`
	CurrentPage int   `json:"current_page"`
	LastPage    int   `json:"last_page"`
	First       *link `json:"first"`
	Previous    *link `json:"previous"`
	Self        *link `json:"self"`
	Next        *link `json:"next"`
	Last        *link `json:"last"`
}

type pageBody struct {
	Devices []deviceBody `json:"devices"`
	Meta    pageMeta     `json:"meta"`
}

func (d *device) body(now time.Time) deviceBody {
	body := deviceBody{
		ID: d.ID, ShortID: d.ID[:8], Href: basePath + "/devices/" + d.ID, Hostname: d.Hostname, State: d.state(now),
		Tags: append([]string{}, d.Tags...), Locked: d.Locked, CreatedAt: d.created.UTC().Format(time.RFC3339), Billing: d.Billing,
		Plan: slug{d.Plan}, OS: slug{d.OS}, Metro: code{d.Metro}, Facility: code{d.Metro + "15"},
		Project: link{basePath + "/projects/" + d.Project}, Addresses: []address{},
		UserData: d.UserData, RootPassword: rootPassword,
	}
	if body.State != "queued" {
		body.Addresses = []address{
			{fmt.Sprintf("198.18.%d.%d", d.serial>>8&255, d.serial&255), 4, true, true},
			{fmt.Sprintf("2001:db8::%x", d.serial&0xffff), 6, true, true},
			{fmt.Sprintf("10.0.%d.%d", d.serial>>8&255, d.serial&255), 4, false, true},
		}
	}
	if d.Reserved {
		body.Reservation = &link{basePath + "/hardware-reservations/" + d.ID}
	}
	return body
}

func (c *Cloud) serveList(w http.ResponseWriter, r *http.Request, now time.Time) *refusal {
	project, query := r.PathValue("project"), r.URL.Query()
	departuresSeen := now
	if c.quirks.StaleLists {
		departuresSeen = now.Add(-c.listLag)
	}
	listed := slices.DeleteFunc(slices.Clone(c.devices), func(d *device) bool {
		return d.Project != project || now.Before(d.listed) || d.goneBy(departuresSeen) ||
			query.Has("tag") && !slices.Contains(d.Tags, query.Get("tag")) ||
			query.Has("metro") && d.Metro != query.Get("metro") ||
			!strings.Contains(d.Hostname, query.Get("hostname"))
	})
	switch c.quirks.Order {
	case NewestFirst:
		slices.Reverse(listed)
	case ByID:
		slices.SortFunc(listed, func(a, b *device) int { return cmp.Compare(a.ID, b.ID) })
	case OldestFirst:
	}

	page, size := number(r, "page", 1), min(number(r, "per_page", 10), c.pageSize)
	last := max((len(listed)+size-1)/size, 1)
	to := func(page int) *link {
		if page < 1 || page > last {
			return nil
		}
		return &link{fmt.Sprintf("/projects/%s/devices?page=%d", project, page)}
	}
	body := pageBody{Devices: []deviceBody{}, Meta: pageMeta{
		Total: len(listed), CurrentPage: page, LastPage: last,
		First: to(1), Previous: to(page - 1), Self: to(page), Next: to(page + 1), Last: to(last),
	}}
	for _, d := range listed[min((page-1)*size, len(listed)):min(page*size, len(listed))] {
		body.Devices = append(body.Devices, d.body(now))
	}
	writeJSON(w, http.StatusOK, body)
	return nil
}

func (c *Cloud) find(r *http.Request, now time.Time) (*device, *refusal) {
	switch d := c.byID[r.PathValue("id")]; {
	case d != nil && !d.goneBy(now):
		return d, nil
	case d != nil && c.quirks.GoneStatus == http.StatusForbidden:
		return nil, &refusal{http.StatusForbidden, "You are not authorized to view this device"}
	}
	return nil, notFound
}

func (c *Cloud) serveGet(w http.ResponseWriter, r *http.Request, now time.Time) *refusal {
	d, refused := c.find(r, now)
	if refused == nil {
		writeJSON(w, http.StatusOK, d.body(now))
	}
	return refused
}
