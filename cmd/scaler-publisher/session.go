package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/scaler/scaler/internal/base/suggest"
	"github.com/scaler/scaler/internal/front/cli"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
)

// patience bounds a read that a command can do without.
var patience = 2 * time.Second

const (
	reconnectWait = 250 * time.Millisecond
	// listedGroups is the most groups that a message names.
	listedGroups = 8
)

// session is one command's connection and output.
type session struct {
	*printer
	conn      *nats.Conn
	client    *client.Client
	namespace events.Namespace
	timeout   time.Duration
	// groups is empty if they were not asked for or could not be read.
	groups []string
}

// connected runs a command's work on a connection that outlasts any outage.
func (g *globalFlags) connected(cmd *cobra.Command, work func(context.Context, *session) error) error {
	options, err := g.nats.Options()
	namespace := events.Namespace(g.nats.Namespace)
	if err = cmp.Or(err, namespace.Validate()); err != nil {
		return cli.ExitError{Code: exitUsage, Err: err}
	}
	url := cmp.Or(g.nats.URL, cli.DefaultURL)
	conn, err := nats.Connect(url, append(options,
		nats.Name("scaler-publisher"), nats.Timeout(g.timeout), nats.MaxReconnects(-1), nats.ReconnectWait(reconnectWait),
		// The refusals that matter come back as errors of the calls that met them.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	)...)
	if err != nil {
		hint := ""
		if g.nats.URL == "" {
			hint = "; start scaler-worker, or give --nats-url"
		}
		return exitf(exitUnknown, "cannot connect to %s: %w%s", cli.Redact(url), err, hint)
	}
	defer conn.Close()
	scaler, err := client.New(conn, client.Options{Namespace: g.nats.Namespace, Domain: g.nats.Domain, Roam: true})
	if err != nil {
		return cli.ExitError{Code: exitUsage, Err: err}
	}
	s := &session{printer: newPrinter(cmd, g.json), conn: conn, client: scaler, namespace: namespace, timeout: g.timeout}
	err = work(cmd.Context(), s)
	if err == nil && s.fault != nil {
		return exitf(exitUnknown, "write the output: %w", s.fault)
	}
	return err
}

// bounded limits a call that needs only NATS to answer.
func (s *session) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, s.timeout)
}

// learnGroups is best effort: a user confined to one source may not read them.
func (s *session) learnGroups(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, min(patience, s.timeout))
	defer cancel()
	s.groups, _ = s.client.Groups(ctx)
	slices.Sort(s.groups)
}

// knows is true of every group while none is known, since the first worker may be starting.
func (s *session) knows(group string) bool {
	_, found := slices.BinarySearch(s.groups, group)
	return found || len(s.groups) == 0
}

// unknownGroup describes a group that is not known, with the likeliest remedy.
func (s *session) unknownGroup(group string) string {
	message := fmt.Sprintf("unknown group %q", group)
	if nearest, ok := suggest.Nearest(group, s.groups); ok {
		return fmt.Sprintf("%s; did you mean %q?", message, nearest)
	}
	if len(s.groups) == 0 {
		return message + "; no worker has served a group yet"
	}
	return message + "; the groups are " + joinSome(s.groups, listedGroups)
}

const sendAnywayHint = "If its workers are not up yet, send with --allow-unknown-group."

// requireGroup refuses a mistyped group. An empty one stands for all.
func (s *session) requireGroup(ctx context.Context, group string) error {
	if group == "" {
		return nil
	}
	if s.learnGroups(ctx); s.knows(group) {
		return nil
	}
	return exitf(exitUsage, "%s", s.unknownGroup(group))
}

// glance reads a group's status if that is permitted and quick.
func (s *session) glance(ctx context.Context, group string) (events.Status, bool) {
	if len(s.groups) == 0 {
		return events.Status{}, false
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	status, err := s.client.Status(ctx, group)
	return status, err == nil
}

// completeGroup completes a command's first argument from the groups that NATS knows.
func (g *globalFlags) completeGroup(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	var matches []string
	if len(args) == 0 && cli.ApplyVariables(cmd) == nil {
		g.timeout = min(g.timeout, patience)
		_ = g.connected(cmd, func(ctx context.Context, s *session) error {
			s.learnGroups(ctx)
			matches = slices.DeleteFunc(s.groups, func(group string) bool {
				return !strings.HasPrefix(group, prefix) || events.ValidateGroup(group) != nil
			})
			return nil
		})
	}
	return matches, cobra.ShellCompDirectiveNoFileComp
}
