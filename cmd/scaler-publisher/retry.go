package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
)

func newRetryCommand(global *globalFlags) *cobra.Command {
	var (
		how     submitFlags
		source  string
		changes amendments
	)
	cmd := &cobra.Command{
		Use:   "retry GROUP ID",
		Short: "Send what a failed request left undone, as ID-retry-N",
		Long: `Send what a failed request left undone, as ID-retry-N.

Counts and named nodes are reduced by what was delivered or removed. Running it twice is safe: a retry
that is still open is repeated, one that completed ends the matter, and only one that failed is
followed by another.`,
		Example:           "  scaler-publisher retry gpu deploy-77 --wait",
		GroupID:           sendCommands,
		Args:              arguments(2, 2),
		ValidArgsFunction: global.completeGroup,
		RunE: func(cmd *cobra.Command, args []string) error {
			group, id := args[0], args[1]
			err := global.connected(cmd, func(ctx context.Context, s *session) error {
				if err := s.requireGroup(ctx, group); err != nil && !how.anyGroup {
					return fmt.Errorf("%w\n%s", err, sendAnywayHint)
				}
				return s.retry(ctx, group, source, id, changes, how.waitFlags)
			})
			return adviseIfUnknown(err, "Running the same command again is safe.")
		},
	}
	registerSource(cmd.Flags(), &source, "the failed request's source")
	cmd.Flags().Var((*positiveDuration)(&changes.timeout), "timeout", "a timeout instead of the failed request's own")
	registerForce(cmd.Flags(), &changes.force)
	how.register(cmd.Flags())
	return cmd
}

// amendments are what a retry is to have in place of the failed request's own.
type amendments struct {
	timeout time.Duration
	force   bool
}

func (s *session) retry(ctx context.Context, group, source, id string, changes amendments, how waitFlags) error {
	last, nextID, err := s.lastTry(ctx, group, source, id)
	if errors.Is(err, client.ErrNoResult) {
		return exitf(exitUsage, "nothing to retry: %s", s.noResult(ctx, group, source, id))
	}
	if err != nil {
		return exitFor(err)
	}
	request, err := remainder(last, time.Now())
	if err == nil && last.RemovedCount > len(last.Removed) && len(request.Nodes) > 0 {
		err = s.keepPresentNodes(ctx, group, &request)
	}
	if errors.Is(err, errNothingLeft) {
		s.linef("nothing to retry: %s %s left nothing undone", group, requestName(source, last.ID))
		s.result(last)
		return nil
	}
	if err != nil {
		return exitf(exitUsage, "cannot retry %q: %w", last.ID, err)
	}
	request.ID, request.Source, request.Force = nextID, source, request.Force || changes.force
	if changes.timeout > 0 {
		request.Timeout, request.Deadline = changes.timeout, time.Time{}
	}
	if body, err := request.MarshalJSON(); err == nil {
		s.linef("%s %s failed (%s); sending %s", group, requestName(source, last.ID), last.Reason, body)
	}
	return s.submit(ctx, group, request, how)
}

// lastTry follows a request's retries to the last that has a result, and names the one after it. That one may be
// open already; it is then sent again under its own id, which is why a second run adds nothing.
func (s *session) lastTry(ctx context.Context, group, source, id string) (last events.Result, nextID string, err error) {
	read := func(id string) (events.Result, error) {
		ctx, cancel := s.bounded(ctx)
		defer cancel()
		return s.client.Result(ctx, group, source, id)
	}
	last, err = read(id)
	for err == nil && last.Outcome == events.Failed {
		id = nextRetryID(id)
		var next events.Result
		if next, err = read(id); errors.Is(err, client.ErrNoResult) {
			return last, id, nil
		}
		last = next
	}
	return last, "", err
}

var retrySuffix = regexp.MustCompile(`(?s)^(.+)-retry-([1-9][0-9]{0,5})$`)

func nextRetryID(id string) string {
	stem, n := id, 0
	if match := retrySuffix.FindStringSubmatch(id); match != nil {
		stem = match[1]
		n, _ = strconv.Atoi(match[2])
	}
	suffix := "-retry-" + strconv.Itoa(n+1)
	if len(stem)+len(suffix) > events.MaxNameBytes {
		digest := sha256.Sum256([]byte(stem))
		stem = fmt.Sprintf("%s-%x", strings.ToValidUTF8(stem[:events.MaxNameBytes-40], ""), digest[:8])
	}
	return stem + suffix
}

var errNothingLeft = errors.New("nothing is left to do")

// remainder is the part of a request that its result does not show as done.
func remainder(result events.Result, now time.Time) (events.Request, error) {
	if result.Outcome == events.Completed {
		return events.Request{}, errNothingLeft
	}
	var request events.Request
	if json.Unmarshal(result.Request, &request) != nil || request.Validate() != nil {
		return request, fmt.Errorf("it was not a valid request (%s); send a corrected one under a new id", result.Message)
	}
	return subtractDone(request, result, now)
}

// subtractDone leaves the size of a set and the count of a claim alone: they are totals, which count what is there.
func subtractDone(request events.Request, result events.Result, now time.Time) (events.Request, error) {
	if request.Pool != "" {
		return request, fmt.Errorf("pool %s sent it, and goes on to its next member by itself; retry the request to the pool if that failed", request.Pool)
	}
	if request.DryRun {
		return request, errors.New("it was a dry run; send another under a new id")
	}
	if !request.Until.IsZero() && !request.Until.After(now) {
		return request, fmt.Errorf("the claim was to end at %s, which has passed", request.Until.Format(time.RFC3339))
	}
	if !request.Deadline.After(now) {
		request.Deadline = time.Time{}
	}
	switch {
	case len(request.Nodes) > 0:
		gone := namesOf(result.Removed)
		return request, dropNodes(&request, func(name string) bool { return gone[name] })
	case request.Action == events.Add:
		// An atomic request gives back what it was delivered.
		request.Count -= max(0, result.AddedCount-result.RemovedCount)
	case request.Action == events.Remove:
		request.Count -= result.RemovedCount
	default:
		return request, nil
	}
	if request.Count <= 0 {
		return request, errNothingLeft
	}
	return request, nil
}

// keepPresentNodes is for a result that removed more nodes than it lists.
func (s *session) keepPresentNodes(ctx context.Context, group string, request *events.Request) error {
	status, ok := s.glance(ctx, group)
	if !ok {
		return nil
	}
	var nodes []events.Node
	for _, node := range status.Nodes {
		nodes = append(nodes, node.Node)
	}
	present := namesOf(nodes)
	return dropNodes(request, func(name string) bool { return !present[name] })
}

// dropNodes never leaves a request without nodes, which for replace would mean all of them.
func dropNodes(request *events.Request, drop func(name string) bool) error {
	request.Nodes = slices.DeleteFunc(request.Nodes, drop)
	if len(request.Nodes) == 0 {
		return errNothingLeft
	}
	return nil
}

// namesOf holds every way that a request may name one of the nodes.
func namesOf(nodes []events.Node) map[string]bool {
	names := map[string]bool{}
	for _, node := range nodes {
		names[node.ID], names[node.Name], names[node.ProviderID] = true, true, true
	}
	return names
}
