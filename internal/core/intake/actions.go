package intake

import (
	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// action is all that the core knows of one kind of request.
type action struct {
	// apply changes what is wanted. If it returns a cause, it has changed nothing.
	apply func(*reader, *answers.Open, events.Request) *turn.Cause
	// direction is the way that it changes the group, if that is always the same.
	direction events.Direction
	// overtakes is set if it goes ahead of those that wait for a list, and so works however the provider is doing.
	overtakes bool
	// needsNoList is set if it keeps its place in line, but can be decided on what the record knows.
	needsNoList  bool
	neverExpires bool
}

func actionOf(name events.Action) action {
	switch name {
	case events.Set:
		return action{apply: (*reader).resize}
	case events.Add:
		return action{apply: (*reader).resize, direction: events.Up}
	case events.Remove:
		return action{apply: (*reader).remove, direction: events.Down}
	case events.Claim:
		return action{apply: (*reader).claim, direction: events.Up}
	case events.Release:
		return action{apply: (*reader).release, direction: events.Down, needsNoList: true, neverExpires: true}
	case events.Protect:
		return action{apply: (*reader).protect}
	case events.Unprotect:
		return action{apply: (*reader).unprotect}
	case events.Replace:
		return action{apply: (*reader).replace}
	case events.Cancel:
		return action{apply: (*reader).cancel, overtakes: true, neverExpires: true}
	case events.Pause:
		return action{apply: (*reader).pause, overtakes: true}
	case events.Resume:
		return action{apply: (*reader).resume, overtakes: true, neverExpires: true}
	case events.Forget:
		return action{apply: (*reader).forget, overtakes: true}
	}
	return action{apply: func(*reader, *answers.Open, events.Request) *turn.Cause {
		return turn.Because(events.Invalid, "this worker does not know the action %q", name)
	}}
}

// WantsList reports whether a fresh list could change how a message is decided.
func WantsList(message *answers.Message) bool {
	return message.Err == nil && !actionOf(message.Request.Action).overtakes
}

// directionOf is the way that a request would change the group as it stands.
func (r *reader) directionOf(request events.Request) events.Direction {
	switch {
	case request.Action == events.Set && request.Size > r.Demand.Base:
		return events.Up
	case request.Action == events.Set && request.Size < r.Demand.Base:
		return events.Down
	}
	return actionOf(request.Action).direction
}
