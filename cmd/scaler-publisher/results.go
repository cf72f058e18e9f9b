package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/scaler/scaler/internal/history"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
)

func newResultCommand(global *globalFlags) *cobra.Command {
	var (
		how    waitFlags
		source string
	)
	cmd := &cobra.Command{
		Use:               "result GROUP ID",
		Short:             "Show a request's result",
		Long:              "Show a request's result. The exit code is 0 if it completed, 1 if it failed and 3 if it has no result.",
		Example:           "  scaler-publisher result gpu deploy-77\n  scaler-publisher result ci job-812 --source web --wait --json",
		GroupID:           readCommands,
		Args:              arguments(2, 2),
		ValidArgsFunction: global.completeGroup,
		RunE: func(cmd *cobra.Command, args []string) error {
			return global.connected(cmd, func(ctx context.Context, s *session) error {
				return s.showResult(ctx, args[0], source, args[1], how)
			})
		},
	}
	registerSource(cmd.Flags(), &source, "the request's source")
	how.register(cmd.Flags())
	return cmd
}

func (s *session) showResult(ctx context.Context, group, source, id string, how waitFlags) error {
	reading, cancel := s.bounded(ctx)
	defer cancel()
	result, err := s.client.Result(reading, group, source, id)
	if errors.Is(err, client.ErrNoResult) {
		// Only now, because a request to an unknown group has a result too.
		if err := s.requireGroup(ctx, group); err != nil {
			return err
		}
		if !how.wait {
			return exitf(exitUnknown, "%s", s.noResult(ctx, group, source, id))
		}
		progress := s.listen(group, events.Request{ID: id, Source: source})
		defer progress.close()
		result, err = progress.follow(ctx, client.Receipt{Group: group, Source: source, ID: id}, how)
		err = how.explain(err)
	}
	if err != nil {
		return exitFor(err)
	}
	s.result(result)
	return exitForOutcome(result)
}

func (s *session) noResult(ctx context.Context, group, source, id string) string {
	why := cmp.Or(s.holdUp(ctx, group, source, id), "it is not done yet, was sent with another --source or never, or is older than results are kept")
	return fmt.Sprintf("%q of source %q has no result in %s: %s", id, source, group, why)
}

func newWatchCommand(global *globalFlags) *cobra.Command {
	var filter client.Filter
	cmd := &cobra.Command{
		Use:               "watch [GROUP]",
		Short:             "Follow events and results until interrupted",
		Example:           "  scaler-publisher watch\n  scaler-publisher watch ci --source web --json",
		GroupID:           readCommands,
		Args:              arguments(0, 1),
		ValidArgsFunction: global.completeGroup,
		RunE: func(cmd *cobra.Command, args []string) error {
			filter.Group = optional(args)
			return global.connected(cmd, func(ctx context.Context, s *session) error { return s.watch(ctx, filter) })
		},
	}
	cmd.Flags().Var((*nonEmpty)(&filter.Source), "source", "only this source's requests")
	return cmd
}

func (s *session) watch(ctx context.Context, filter client.Filter) error {
	if err := s.requireGroup(ctx, filter.Group); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	updates, err := s.client.Watch(ctx, filter)
	if err != nil {
		return exitFor(err)
	}
	s.warnf("Watching %s; Ctrl-C stops.", cmp.Or(filter.Group, "every group"))
	for update := range updates {
		switch event := update.Event; {
		case s.json:
			printJSON(s.printer, update)
		case event != nil:
			about := event.Group
			if event.ID != "" {
				about += " " + requestName(event.Source, event.ID)
			}
			s.linef("%s %s %s", event.Time.Local().Format(time.TimeOnly), about, describeEvent(*event, time.Now()))
		default:
			s.linef("%s %s", update.Result.Time.Local().Format(time.TimeOnly), describeResult(*update.Result))
		}
		if s.fault != nil {
			return nil
		}
	}
	if ctx.Err() == nil {
		return exitf(exitUnknown, "the connection to NATS has ended: %w", cmp.Or(s.conn.LastError(), nats.ErrConnectionClosed))
	}
	return nil
}

func newFailedCommand(global *globalFlags) *cobra.Command {
	var (
		filter client.Filter
		limit  uint
	)
	cmd := &cobra.Command{
		Use:               "failed [GROUP]",
		Short:             "List failed requests, oldest first",
		Example:           "  scaler-publisher failed gpu\n  scaler-publisher failed --limit 10 --json",
		GroupID:           readCommands,
		Args:              arguments(0, 1),
		ValidArgsFunction: global.completeGroup,
		RunE: func(cmd *cobra.Command, args []string) error {
			filter.Group = optional(args)
			return global.connected(cmd, func(ctx context.Context, s *session) error { return s.listFailed(ctx, filter, limit) })
		},
	}
	cmd.Flags().Var((*nonEmpty)(&filter.Source), "source", "only this source's requests")
	cmd.Flags().UintVar(&limit, "limit", 0, "only the newest `N` (default: all)")
	return cmd
}

func (s *session) listFailed(ctx context.Context, filter client.Filter, limit uint) (err error) {
	var failures []events.Result
	total := 0
	if limit > 0 {
		if failures, total, err = s.client.LastFailed(ctx, filter, int(min(limit, math.MaxInt))); err != nil {
			return exitFor(err)
		}
		total += len(failures)
	} else {
		for result, err := range s.client.Failed(ctx, filter) {
			if err != nil {
				return exitFor(err)
			}
			if total++; s.json {
				printJSON(s.printer, result)
			} else {
				failures = append(failures, result)
			}
		}
	}
	switch {
	case total == 0:
		if err := s.requireGroup(ctx, filter.Group); err != nil {
			return err
		}
		s.linef("No failed requests.")
	case s.json:
		for _, result := range failures {
			printJSON(s.printer, result)
		}
	default:
		s.resultTable("REASON", failures, func(result events.Result) string { return string(result.Reason) })
		if older := total - len(failures); older > 0 {
			s.linef("... and %d older", older)
		}
	}
	return nil
}

func newResultsCommand(global *globalFlags) *cobra.Command {
	var query client.ResultsQuery
	cmd := &cobra.Command{
		Use:               "results [GROUP]",
		Short:             "List completed and failed requests, newest first",
		Example:           "  scaler-publisher results gpu\n  scaler-publisher results --source web --since 24h --limit 200 --json",
		GroupID:           readCommands,
		Args:              arguments(0, 1),
		ValidArgsFunction: global.completeGroup,
		RunE: func(cmd *cobra.Command, args []string) error {
			if query.Group = optional(args); query.Limit < 1 {
				return exitf(exitUsage, "--limit must be at least 1")
			}
			return global.connected(cmd, func(ctx context.Context, s *session) error { return s.listResults(ctx, query) })
		},
	}
	cmd.Flags().Var((*nonEmpty)(&query.Source), "source", "only this source's requests")
	cmd.Flags().Var(past(&query.Since), "since", "only from this "+timeForms)
	cmd.Flags().IntVar(&query.Limit, "limit", history.DefaultResults, "only the newest `N`")
	return cmd
}

func (s *session) listResults(ctx context.Context, query client.ResultsQuery) error {
	results, next, err := s.client.Results(ctx, query)
	switch {
	case err != nil:
		return exitFor(err)
	case len(results) == 0:
		if err := s.requireGroup(ctx, query.Group); err != nil {
			return err
		}
		s.linef("No results were found.")
	case s.json:
		for _, result := range results {
			printJSON(s.printer, history.Dated{Time: result.Time, Result: result})
		}
	default:
		s.resultTable("OUTCOME", results, func(result events.Result) string {
			if result.Reason == "" {
				return string(result.Outcome)
			}
			return fmt.Sprintf("%s (%s)", result.Outcome, result.Reason)
		})
	}
	if next != 0 {
		s.linef("... and older ones; raise --limit to see them")
	}
	return nil
}

// resultTable has one column of the caller's choice.
func (p *printer) resultTable(heading string, results []events.Result, cell func(events.Result) string) {
	rows := [][]string{{"TIME", "GROUP", "SOURCE", "ID", "ACTION", heading, "MESSAGE"}}
	for _, result := range results {
		rows = append(rows, []string{
			localTime(result.Time), result.Group, result.Source, result.ID,
			cmp.Or(string(result.Action), "-"), cell(result), shorten(result.Message, longText),
		})
	}
	p.table("", rows)
}
