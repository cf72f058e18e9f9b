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

// Owns reports whether a source is the viewer's, or nobody signs in.
func (v Viewer) Owns(source string) bool {
	return v.Source == "" || slices.Contains(tokens(source), events.Token(v.Source))
}

// See takes over the status's lists.
func (v Viewer) See(status events.Status) Shown {
	if v.Administers(status) {
		return Shown{Status: status}
	}
	// The last failure is a result, which only its source may read, confined or not.
	if failed := status.LastFailed; failed != nil && !v.Owns(failed.Source) {
		status.LastFailed = &events.FailedRequest{Reason: failed.Reason, At: failed.At}
		status.Condition.Troubles = slices.Clone(status.Condition.Troubles)
		for i, trouble := range status.Condition.Troubles {
			if trouble.Kind == requestFailed {
				status.Condition.Troubles[i].Message = describeFailure(status.LastFailed)
			}
		}
	}
	if !v.Confined {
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
			node.Claim, node.Source, node.Pool = "", "", ""
		}
	}
	for i := range status.Pauses {
		if pause := &status.Pauses[i]; foreign(pause.Source) {
			pause.Source, pause.Reason = "", ""
		}
	}
	return Shown{Status: status, Others: others}
}
