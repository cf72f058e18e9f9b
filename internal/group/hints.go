package group

import (
	"fmt"
	"slices"

	"github.com/scaler/scaler/internal/base/suggest"
	"github.com/scaler/scaler/pkg/events"
)

// maxHints is how many near matches one decision looks for, so that a flood of mistakes stays cheap.
const maxHints = 8

// nearest is the end of a sentence that offers the known name which a word is likely a slip for, or "".
func (d *decision) nearest(word string, known func() []string) string {
	if d.hints++; d.hints > maxHints {
		return ""
	}
	if name, found := suggest.Nearest(word, known()); found {
		return fmt.Sprintf("; did you mean %q?", name)
	}
	return ""
}

// notFound says what a request that changed nothing looked for in vain, as the end of a sentence.
func (d *decision) notFound(open *Open, request events.Request) string {
	source := open.source()
	switch request.Action {
	case events.Release:
		return fmt.Sprintf(": source %q has no claim %q%s", source, request.Name, d.nearestClaim(source, request.Name))
	case events.Cancel:
		return fmt.Sprintf(": source %q has no open request %q%s", source, request.Request, d.nearestRequest(source, request.Request))
	case events.Unprotect:
		return fmt.Sprintf(": source %q protects none of these nodes", source)
	case events.Resume:
		if len(d.Pauses) > 0 {
			return fmt.Sprintf(": only scaling %s is paused", d.Pauses[0].Direction)
		}
		return ": the group is not paused"
	default:
		return ""
	}
}

func (d *decision) nearestClaim(source, name string) string {
	switch other := find(d.Claims, func(c *Claim) bool { return c.Name == name }); {
	case other == nil:
	case other.Scheduled:
		return "; a schedule has that name, and only the configuration ends it"
	default:
		return d.otherSource(source, other.Source)
	}
	return d.nearest(name, func() (names []string) {
		for _, claim := range d.Claims {
			if claim.Source == source && !claim.Scheduled {
				names = append(names, claim.Name)
			}
		}
		return names
	})
}

func (d *decision) nearestRequest(source, id string) string {
	tickets := make([]*Ticket, 0, len(d.Open)+len(d.Parked))
	for _, open := range d.Open {
		tickets = append(tickets, &open.Ticket)
	}
	for _, parked := range d.Parked {
		tickets = append(tickets, &parked.Ticket)
	}
	if other := find(tickets, func(t *Ticket) bool { return t.id() == id }); other != nil {
		return d.otherSource(source, other.source())
	}
	return d.nearest(id, func() (ids []string) {
		for _, ticket := range slices.DeleteFunc(tickets, func(t *Ticket) bool { return t.source() != source }) {
			ids = append(ids, ticket.id())
		}
		return ids
	})
}

// otherSource says who has what a source looked for. A group that lists its sources keeps them from each other,
// unless one is likely a slip for the other.
func (d *decision) otherSource(source, other string) string {
	if _, slip := suggest.Nearest(source, []string{other}); len(d.Settings.Sources) > 0 && !slip {
		return "; another source has one"
	}
	return fmt.Sprintf("; source %q has one", other)
}
