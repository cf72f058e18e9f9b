package intake

import (
	"fmt"

	"github.com/scaler/scaler/internal/base/suggest"
	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/pkg/events"
)

// maxHints is how many near matches one decision looks for, so that a flood of mistakes stays cheap.
const maxHints = 8

// ifUnchanged has a result that changed nothing say what its request looked for in vain.
func (r *reader) ifUnchanged(why func() string) {
	r.remark = func(result *events.Result) {
		if !result.Changed {
			result.Message += ": " + why()
		}
	}
}

// nearest is the end of a sentence that offers the known name which a word is likely a slip for, or "".
func (r *reader) nearest(word string, known func() []string) string {
	if r.hints++; r.hints > maxHints {
		return ""
	}
	if name, found := suggest.Nearest(word, known()); found {
		return fmt.Sprintf("; did you mean %q?", name)
	}
	return ""
}

func (r *reader) nearestClaim(source, name string) string {
	switch other := each.Find(r.Demand.Claims(), func(c *demand.Claim) bool { return c.Name == name }); {
	case other == nil:
	case other.Scheduled:
		return "; a schedule has that name, and only the configuration ends it"
	default:
		return r.otherSource(source, other.Source)
	}
	return r.nearest(name, func() (names []string) {
		for _, claim := range r.Demand.Claims() {
			if claim.Source == source && !claim.Scheduled {
				names = append(names, claim.Name)
			}
		}
		return names
	})
}

func (r *reader) nearestRequest(source, id string) string {
	var tickets []*answers.Ticket
	for _, open := range r.Answers.Open {
		tickets = append(tickets, &open.Ticket)
	}
	for _, request := range r.Answers.Undecided {
		tickets = append(tickets, &request.Ticket)
	}
	if other := each.Find(tickets, func(t *answers.Ticket) bool { return t.ID() == id }); other != nil {
		return r.otherSource(source, other.Source())
	}
	return r.nearest(id, func() (ids []string) {
		for _, ticket := range tickets {
			if ticket.Source() == source {
				ids = append(ids, ticket.ID())
			}
		}
		return ids
	})
}

// otherSource says who has what a source looked for. A group that lists its sources keeps them from each other,
// unless one is likely a slip for the other.
func (r *reader) otherSource(source, other string) string {
	if _, slip := suggest.Nearest(source, []string{other}); len(r.Settings.Sources) > 0 && !slip {
		return "; another source has one"
	}
	return fmt.Sprintf("; source %q has one", other)
}
