package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nuid"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/scaler/scaler/internal/front/cli"
	"github.com/scaler/scaler/pkg/events"
)

// action describes the subcommand for one action.
type action struct {
	name events.Action
	// operands are the arguments after GROUP. One in brackets is optional.
	operands []string
	short    string
	examples []string
	// nodes and ttl are the help for --node and --ttl. They are empty where the action takes no such field.
	nodes, ttl string
	// owner is the start of the help for --owner, likewise, and force says whether the action can meet maxRemoval.
	owner string
	force bool
}

func actions() []action {
	return []action{
		{name: events.Set, operands: []string{"SIZE"}, short: "Make a group's base size this",
			examples: []string{"gpu 5 --id deploy-77 --wait", "gpu 50 --dry-run --wait"}, force: true},
		{name: events.Add, operands: []string{"COUNT"}, short: "Raise a group's base size",
			examples: []string{"gpu 2 --id job-812", "gpu 8 --atomic --timeout 10m --wait"}},
		{name: events.Remove, operands: []string{"[COUNT]"}, short: "Lower a group's base size, by a count or by naming nodes",
			examples: []string{"gpu 2 --wait", "gpu --node i-9 --node i-10"}, nodes: "remove this", force: true},
		{name: events.Claim, operands: []string{"NAME", "COUNT"}, short: "Hold nodes on top of the base, or resize and renew such a claim",
			examples: []string{"ci job-812 1 --ttl 2h --source web", "ci nightly 20 --partial --label repo=shop"}, owner: "claim for",
			ttl: "how long the claim lasts unless it is renewed (default: 1h, or what it has left if that is more)"},
		{name: events.Release, operands: []string{"NAME"}, short: "End a claim",
			examples: []string{"ci job-812 --source web", "ci job-812 --source ops --owner web"}, nodes: "also remove this", owner: "end the claim of"},
		{name: events.Protect, short: "Keep nodes from being removed",
			examples: []string{"gpu --node i-9 --ttl 12h"}, nodes: "protect this", ttl: "end the protection after this long"},
		{name: events.Unprotect, short: "Let protected nodes be removed again",
			examples: []string{"gpu --node i-9"}, nodes: "stop protecting this", ttl: "accepted, but has no effect on this action",
			owner: "end the protection by"},
		{name: events.Replace, short: "Roll the named nodes; without any, those of older epochs, or else all",
			examples: []string{"gpu --node i-9 --wait", "gpu --timeout 2h"}, nodes: "replace this", force: true},
		{name: events.Cancel, operands: []string{"REQUEST"}, short: "End an open request and withdraw what it has not yet received",
			examples: []string{"gpu job-812 --wait"}, owner: "cancel the request of"},
		{name: events.Pause, short: "Hold changes at the provider; demand is still recorded",
			examples: []string{`gpu --direction down --ttl 2h --reason "release in progress"`}, ttl: "end the pause after this long"},
		{name: events.Resume, short: "End a pause", examples: []string{"gpu", "gpu --direction up"},
			ttl: "accepted, but has no effect on this action"},
		{name: events.Forget, short: "Drop a held or unconfigured group's claims and nodes from the books, and delete no machine",
			examples: []string{"old-gpu --dry-run --wait", "old-gpu --wait"}},
	}
}

func newActionCommand(global *globalFlags, a action) *cobra.Command {
	request := events.Request{Action: a.name}
	var how submitFlags
	required := 1
	for _, operand := range a.operands {
		if !strings.HasPrefix(operand, "[") {
			required++
		}
	}
	lead := "  scaler-publisher " + string(a.name) + " "
	cmd := &cobra.Command{
		Use:               strings.Join(append([]string{string(a.name), "GROUP"}, a.operands...), " "),
		Short:             a.short,
		Example:           lead + strings.Join(a.examples, "\n"+lead),
		GroupID:           actionCommands,
		Args:              arguments(required, 1+len(a.operands)),
		ValidArgsFunction: global.completeGroup,
		RunE: func(cmd *cobra.Command, args []string) error {
			group := args[0]
			if request.ID == "" {
				request.ID = nuid.Next()
			}
			if err := a.complete(&request, group, args[1:]); err != nil {
				return cli.ExitError{Code: exitUsage, Err: err}
			}
			err := global.connected(cmd, func(ctx context.Context, s *session) error {
				if err := s.requireGroup(ctx, group); err != nil && !how.anyGroup {
					return fmt.Errorf("%w\n%s", err, sendAnywayHint)
				}
				return s.submit(ctx, group, request, how.waitFlags)
			})
			return adviseIfUnknown(err, "Sending it again is safe with --id "+shellWord(request.ID))
		},
	}
	cmd.Flags().SortFlags = false
	a.registerFlags(cmd, &request)
	registerCommonFlags(cmd.Flags(), &request)
	how.register(cmd.Flags())
	return cmd
}

func (a action) registerFlags(cmd *cobra.Command, request *events.Request) {
	flags := cmd.Flags()
	if a.nodes != "" {
		flags.Var((*nodeList)(&request.Nodes), "node", a.nodes+" `node`: an id, name or provider id; repeat it or use commas")
	}
	if a.ttl != "" {
		flags.Var((*positiveDuration)(&request.TTL), "ttl", a.ttl)
	}
	if a.name == events.Claim {
		flags.Var((*instant)(&request.Until), "until", "when the claim ends (RFC 3339), instead of --ttl")
		flags.Var((*labelSet)(&request.Labels), "label", "show this `key=value` with the claim; repeat it for more (default: those that it has)")
		flags.BoolVar(&request.Partial, "partial", false, "take room under max as it appears, and complete when full")
	}
	if a.owner != "" {
		flags.Var((*nonEmpty)(&request.Owner), "owner", a.owner+" this `source`; only for the group's admins")
	}
	if a.force {
		registerForce(flags, &request.Force)
	}
	if a.name == events.Pause || a.name == events.Resume {
		flags.Var((*nonEmpty)(&request.Direction), "direction", "only growth (up) or only removals (down)")
		directions := []string{string(events.Up), string(events.Down)}
		// This fails only for a flag that does not exist.
		_ = cmd.RegisterFlagCompletionFunc("direction", cobra.FixedCompletions(directions, cobra.ShellCompDirectiveNoFileComp))
	}
}

func registerCommonFlags(flags *pflag.FlagSet, request *events.Request) {
	flags.Var((*nonEmpty)(&request.ID), "id", "the request's id, which takes effect once (default: a new one)")
	registerSource(flags, &request.Source, "who asks")
	flags.StringVar(&request.Reason, "reason", "", "why, for whoever reads the status or the result")
	flags.Var((*positiveDuration)(&request.Timeout), "timeout", "fail the request if it is not done within this long (default 30m)")
	flags.Var((*instant)(&request.Deadline), "deadline", "fail the request if it is not done by then (RFC 3339), instead of --timeout")
	flags.BoolVar(&request.Clamp, "clamp", false, "fit to the group's bounds instead of failing")
	flags.BoolVar(&request.Atomic, "atomic", false, "all nodes, from one spec, or none")
	flags.BoolVar(&request.DryRun, "dry-run", false, "change nothing; the result, under the id ID-dry-run, says what would happen")
}

func registerSource(flags *pflag.FlagSet, source *string, usage string) {
	*source = events.DefaultSource
	flags.Var((*nonEmpty)(source), "source", usage)
}

func registerForce(flags *pflag.FlagSet, force *bool) {
	flags.BoolVar(force, "force", false, "take more nodes at once than the group's maxRemoval, if need be")
}

// complete adds the arguments to a request and checks the whole.
func (a action) complete(request *events.Request, group string, values []string) error {
	if err := events.ValidateGroup(group); err != nil {
		return err
	}
	for i, value := range values {
		var err error
		operand := strings.Trim(a.operands[i], "[]")
		switch operand {
		case "SIZE":
			request.Size, err = strconv.Atoi(value)
		case "COUNT":
			request.Count, err = strconv.Atoi(value)
		case "NAME":
			request.Name = value
		case "REQUEST":
			request.Request = value
		}
		if err != nil && a.nodes != "" {
			return fmt.Errorf("%s is %q, not a number of nodes; to name a node, use --node", operand, value)
		} else if err != nil {
			return fmt.Errorf("%s is %q, not a number of nodes", operand, value)
		}
	}
	if a.name == events.Remove && len(values) == 0 && len(request.Nodes) == 0 {
		return errors.New("say what to remove: give COUNT or --node")
	}
	request.Direction = events.Direction(strings.ToLower(string(request.Direction)))
	return request.Validate()
}
