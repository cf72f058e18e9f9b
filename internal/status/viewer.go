package status

import (
	"slices"

	"github.com/scaler/scaler/pkg/events"
)

// Viewer is who reads a status through the gateway.
type Viewer struct {
	// Source is empty where nobody signs in.
	Source string
	// Confined is set if other sources' claims and requests are shown only as totals, in groups that it is no admin of.
	Confined bool
}

// Shown is a status as a [Viewer] may see it.
type Shown struct {
	events.Status
	// Others is set for a confined viewer.
	Others *Others `json:"others,omitempty"`
}

// Others totals the claims, and counts the open requests, that a [Shown] leaves out.
type Others struct {
	Claims  int `json:"claims"`
	Count   int `json:"count"`
	Granted int `json:"granted"`
	Open    int `json:"open"`
}

// Administers reports whether the viewer is one of a group's admins, who see everything.
func (v Viewer) Administers(status events.Status) bool {
	return slices.Contains(status.Admins, v.Source)
}

// See takes over the status's lists.
func (v Viewer) See(status events.Status) Shown {
	if !v.Confined || v.Administers(status) {
		return Shown{Status: status}
	}
	own := events.Token(v.Source)
	foreign := func(source string) bool { return events.Token(source) != own }
	others := &Others{Open: len(status.Open)}
	status.Open = slices.DeleteFunc(status.Open, func(request events.RequestStatus) bool { return foreign(request.Source) })
	others.Open -= len(status.Open)

	claims := []events.ClaimStatus{}
	for _, claim := range status.Claims {
		if !foreign(claim.Source) {
			claims = append(claims, claim)
			continue
		}
		others.Claims++
		others.Count += claim.Count
		others.Granted += claim.Granted
	}
	status.Claims = claims
	for i := range status.Nodes {
		if node := &status.Nodes[i]; foreign(node.Source) {
			node.Claim, node.Source = "", ""
		}
	}
	for i := range status.Pauses {
		if pause := &status.Pauses[i]; foreign(pause.Source) {
			pause.Source, pause.Reason = "", ""
		}
	}
	return Shown{Status: status, Others: others}
}
