package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/scaler/scaler/internal/front/cli"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
)

// submit publishes one request that has its id, and waits for it if asked to.
func (s *session) submit(ctx context.Context, group string, request events.Request, how waitFlags) error {
	var progress *progress
	if how.wait {
		// Listening starts first, so that the request's first events are not missed.
		progress = s.listen(group, request)
		defer progress.close()
	}
	var before events.Status
	frees := how.wait && request.Action == events.Release && !request.DryRun
	if frees {
		before, _ = s.glance(ctx, group)
	}
	storing, cancel := s.bounded(ctx)
	defer cancel()
	receipt, err := s.client.Publish(storing, group, request)
	if err != nil {
		return exitFor(err)
	}
	if s.json && !how.wait {
		printJSON(s.printer, receipt)
	}

	name := requestName(request.Source, request.ResultID())
	switch {
	case receipt.Conflict:
		if result, err := s.client.Result(storing, group, request.Source, request.ResultID()); err == nil && how.wait && s.json {
			s.result(result)
		}
		return conflict(group, request)
	case receipt.Repeat:
		s.linef("%s %s is a repeat: it was sent before and does nothing more", group, name)
	case !s.json:
		s.linef("%s %s stored", group, name)
	}
	if !how.wait {
		return nil
	}

	result, err := progress.follow(ctx, receipt, how)
	if errors.Is(err, client.ErrConflict) {
		if s.json {
			s.result(result)
		}
		return conflict(group, request)
	}
	if err != nil {
		return exitFor(how.explain(err))
	}
	if !receipt.Repeat && result.Sequence != receipt.Sequence {
		s.linef("%s %s is a repeat: this is the result of an earlier copy", group, name)
	}
	s.result(result)
	if frees && result.Changed {
		s.reportLeftovers(ctx, group, before, request)
	}
	return exitForOutcome(result)
}

func conflict(group string, request events.Request) error {
	return exitf(exitConflict, "the id %q was used in %s for a request with other content. That one stands and this one does nothing: use a new id",
		request.ID, group)
}

// adviseIfUnknown tells the user how to go on after exit code 3.
func adviseIfUnknown(err error, advice string) error {
	if exit, ok := errors.AsType[cli.ExitError](err); ok && exit.Code == exitUnknown {
		return fmt.Errorf("%w\n%s", err, advice)
	}
	return err
}
