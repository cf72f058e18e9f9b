package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/scaler/scaler/internal/history"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
)

var currencyCode = regexp.MustCompile(`^[A-Z]{3}$`)

type usageFlags struct {
	client.UsageQuery
	csv, focus bool
	currency   string
}

func newUsageCommand(global *globalFlags) *cobra.Command {
	f := usageFlags{UsageQuery: client.UsageQuery{By: "source"}}
	cmd := &cobra.Command{
		Use:   "usage [GROUP]",
		Short: "Say who had the machines, for how long, and what that cost",
		Long: `Say who had the machines, for how long, and what that cost.

The rows add up to the machines' lives within the window, running ones included. (base) is the base's time,
and (idle) the time that nobody held. Costs are estimates, from configured and Spot prices.`,
		Example: `  scaler-publisher usage
  scaler-publisher usage ci --by label:team --since 7d
  scaler-publisher usage --since 2026-03-01 --until 2026-04-01 --csv`,
		GroupID:           readCommands,
		Args:              arguments(0, 1),
		ValidArgsFunction: global.completeGroup,
		RunE: func(cmd *cobra.Command, args []string) error {
			f.Group = optional(args)
			switch err := history.CheckBy(f.By); {
			case err != nil:
				return exitf(exitUsage, "--by: %w", err)
			case global.json && (f.csv || f.focus):
				return exitf(exitUsage, "give either --json, or --csv or --focus")
			case !currencyCode.MatchString(f.currency):
				return exitf(exitUsage, "--currency must be three capital letters, such as EUR")
			}
			return global.connected(cmd, func(ctx context.Context, s *session) error { return s.showUsage(ctx, f) })
		},
	}
	flags := cmd.Flags()
	flags.Var(past(&f.Since), "since", "from this "+timeForms+"; by default 30d before --until")
	flags.Var(past(&f.Until), "until", "up to this "+timeForms+"; by default now")
	flags.Var((*nonEmpty)(&f.By), "by", "what a row is: source, group, claim, instanceType or label:KEY")
	flags.Var((*nonEmpty)(&f.Source), "source", "only this source's claims")
	flags.BoolVar(&f.csv, "csv", false, "print CSV, for a spreadsheet")
	flags.BoolVar(&f.focus, "focus", false, "print CSV with the column names of FOCUS 1.2")
	flags.StringVar(&f.currency, "currency", "USD", "the currency that --focus says the prices are in")
	return cmd
}

func (s *session) showUsage(ctx context.Context, f usageFlags) error {
	usage, err := s.client.Usage(ctx, f.UsageQuery)
	if err != nil {
		return s.exitForRead(ctx, f.Group, err)
	}
	var total events.UsageRow
	for _, row := range usage.Rows {
		total.NodeSeconds, total.Cost = total.NodeSeconds+row.NodeSeconds, total.Cost+row.Cost
	}
	note, scope := s.warnf, cmp.Or(f.Group, "all groups")
	if f.Source != "" {
		scope += " by " + f.Source
	}
	switch {
	case f.focus:
		s.csv(focusRecords(usage, f, s.namespace))
	case f.csv:
		s.csv(usageRecords(usage))
	case s.json:
		// By claim, there may be hundreds of thousands.
		out := bufio.NewWriter(s.out)
		rows := &printer{out: out}
		for _, row := range usage.Rows {
			printJSON(rows, row)
		}
		s.fault = cmp.Or(rows.fault, out.Flush())
	case len(usage.Rows) > 0:
		s.linef("Usage of %s from %s to %s", scope, localTime(usage.Since), localTime(usage.Until))
		s.usageTable(f.By, usage.Rows, total)
		fallthrough
	default:
		note = s.linef
	}
	switch {
	case len(usage.Rows) == 0:
		note("No usage of %s was found from %s to %s.", scope, localTime(usage.Since), localTime(usage.Until))
	case usage.UnpricedSeconds == 0:
		note("Costs are estimates, from configured and Spot prices.")
	case total.Cost == 0:
		note("Costs are estimates, and none of this time has a price. Set price on a group, for the nodes that it makes from then on.")
	default:
		note("Costs are estimates, from configured and Spot prices. They leave out %s node-hours that have no price.", amount(hours(usage.UnpricedSeconds)))
	}
	for _, gap := range usage.Gaps {
		note("The rows may be inexact: there is a %s.", describeGap(gap))
	}
	return nil
}

func hours(seconds float64) float64 { return seconds / time.Hour.Seconds() }

func (p *printer) usageTable(by string, rows []events.UsageRow, total events.UsageRow) {
	table := [][]string{{strings.ToUpper(by), "NODE-HOURS", "SHARE", "ESTIMATED COST"}}
	total.Key = "total"
	for _, row := range append(rows, total) {
		cost, share := "-", 100*row.NodeSeconds/cmp.Or(total.NodeSeconds, 1)
		if row.Cost > 0 {
			cost = amount(row.Cost)
		}
		table = append(table, []string{
			shorten(row.Key, longText), fmt.Sprintf("%10s", amount(hours(row.NodeSeconds))), fmt.Sprintf("%4.0f%%", share), fmt.Sprintf("%14s", cost),
		})
	}
	p.table("", table)
}
