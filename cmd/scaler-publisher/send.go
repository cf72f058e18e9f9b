package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/nats-io/nuid"
	"github.com/spf13/cobra"

	"github.com/scaler/scaler/internal/front/cli"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/idempotency"
)

const (
	// linesAtOnce is how many lines share one --nats-timeout.
	linesAtOnce = 2048
	// waitsAtOnce is how far waiting runs ahead of the line whose result is printed next.
	waitsAtOnce = 128
)

func newSendCommand(global *globalFlags) *cobra.Command {
	var (
		how              submitFlags
		idPrefix, source string
	)
	cmd := &cobra.Command{
		Use:   "send FILE",
		Short: "Send a file of requests, in order",
		Long: `Send a file of requests, in order. Each line is a request as JSON that also has "group"; - is standard input.

The whole file is checked first, and nothing is sent if a line is bad. A line without an id gets
PREFIX-N, where N is its number. The prefix is new each time and is printed; give it back with
--id to send the same file again without a second effect.`,
		Example: `  scaler-publisher send requests.jsonl --wait
  echo '{"group":"gpu","action":"add","count":2}' | scaler-publisher send - --id nightly-42`,
		GroupID: sendCommands,
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if idPrefix == "" {
				idPrefix = nuid.Next()
			}
			file, err := openRequests(cmd, args[0], idPrefix, source)
			if err != nil {
				return cli.ExitError{Code: exitUsage, Err: err}
			}
			reached := false
			err = global.connected(cmd, func(ctx context.Context, s *session) error {
				reached = true
				if err := s.checkFile(ctx, file, how.anyGroup); err != nil {
					return err
				}
				if file.unnamed {
					// Said before anything is sent, so that it is known even if this process is killed.
					s.warnf("Lines without an id get %s-N, where N is the line's number.", idPrefix)
				}
				return s.sendFile(ctx, file, how.waitFlags)
			})
			if !reached {
				if refusal := file.check(nil); refusal != nil {
					return refusal
				}
			}
			if file.unnamed {
				return adviseIfUnknown(err, "Sending the same file again is safe with --id "+shellWord(idPrefix))
			}
			return adviseIfUnknown(err, "Every line has an id, so sending the same file again is safe.")
		},
	}
	cmd.Flags().Var((*nonEmpty)(&idPrefix), "id", "`prefix` of the ids of lines that have none (default: a new one)")
	registerSource(cmd.Flags(), &source, "the source of lines that have none")
	how.register(cmd.Flags())
	return cmd
}

func openRequests(cmd *cobra.Command, path, idPrefix, source string) (*requestFile, error) {
	if path == "-" {
		return readRequests("standard input", cmd.InOrStdin(), idPrefix, source)
	}
	input, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	return readRequests(path, input, idPrefix, source)
}

func (s *session) checkFile(ctx context.Context, file *requestFile, anyGroup bool) error {
	s.learnGroups(ctx)
	unknown := map[string]error{}
	err := file.check(func(group string) error {
		if !anyGroup && !s.knows(group) && unknown[group] == nil {
			unknown[group] = errors.New(s.unknownGroup(group))
		}
		return unknown[group]
	})
	if len(unknown) > 0 {
		return fmt.Errorf("%w\n%s", err, sendAnywayHint)
	}
	return err
}

// tally counts what became of a file's lines.
type tally struct {
	stored, repeats, completed, failed int
	// conflicts holds the lines' numbers.
	conflicts map[int]bool
}

func (s *session) sendFile(ctx context.Context, file *requestFile, how waitFlags) (err error) {
	count := tally{conflicts: map[int]bool{}}
	for lines := range file.batches(linesAtOnce) {
		receipts, err := s.storeLines(ctx, lines)
		for i, receipt := range receipts {
			receipt.Repeat = receipt.Repeat || file.repeats[count.stored]
			if count.stored++; receipt.Conflict {
				s.reportConflict(lines[i], &count)
			} else if receipt.Repeat {
				count.repeats++
			}
			if s.json && !how.wait {
				printJSON(s.printer, receipt)
			}
		}
		if err != nil {
			return exitFor(fmt.Errorf("line %d: %w; %s before it stored", lines[len(receipts)].number, err, counted(count.stored, "request")))
		}
	}
	s.linef("%s stored: %d new, %s, %s", counted(count.stored, "request"),
		count.stored-count.repeats-len(count.conflicts), counted(count.repeats, "repeat"), counted(len(count.conflicts), "conflict"))
	if how.wait {
		err = s.awaitLines(ctx, file, how, &count)
	}
	switch {
	case err != nil:
		return exitFor(err)
	case len(count.conflicts) > 0:
		return cli.ExitError{Code: exitConflict}
	case count.failed > 0:
		return cli.ExitError{Code: exitFailed}
	}
	return nil
}

func (s *session) reportConflict(line requestLine, count *tally) {
	if !count.conflicts[line.number] {
		count.conflicts[line.number] = true
		s.warnf("line %d: %v", line.number, conflict(line.Group, line.Request))
	}
}

// storeLines returns the receipts of the lines before the first one that was not acknowledged.
func (s *session) storeLines(ctx context.Context, lines []requestLine) ([]client.Receipt, error) {
	stored := make([]client.Receipt, 0, len(lines))
	for len(stored) < len(lines) {
		var batch []client.Submission
		for _, line := range lines[len(stored):] {
			batch = append(batch, line.Submission)
		}
		storing, cancel := s.bounded(ctx)
		receipts, err := s.client.PublishAll(storing, batch)
		cancel()
		if missing := slices.IndexFunc(receipts, func(r client.Receipt) bool { return r.Sequence == 0 }); missing >= 0 {
			receipts = receipts[:missing]
		}
		stored = append(stored, receipts...)
		onlySlow := errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, client.ErrOutOfOrder) && len(receipts) > 0
		if err != nil && !onlySlow {
			return stored, err
		}
	}
	return stored, nil
}

// lineWait has its result and error once done is closed.
type lineWait struct {
	requestLine
	done   chan struct{}
	result events.Result
	err    error
}

// startWaits starts a wait for each line, in order. The channel must be read to its end.
func (s *session) startWaits(ctx context.Context, file *requestFile) <-chan *lineWait {
	waits := make(chan *lineWait, waitsAtOnce)
	go func() {
		defer close(waits)
		for line := range file.lines {
			wait := &lineWait{requestLine: line, done: make(chan struct{})}
			waits <- wait
			go func() {
				defer close(wait.done)
				request := line.Request
				wait.result, wait.err = s.client.Wait(ctx, client.Receipt{
					Group: line.Group, Source: request.Source, ID: request.ID, DryRun: request.DryRun, Fingerprint: idempotency.Fingerprint(request),
				})
			}()
		}
	}()
	return waits
}

// awaitLines prints each line's result, in the file's order.
func (s *session) awaitLines(ctx context.Context, file *requestFile, how waitFlags, count *tally) error {
	ctx, cancel := how.bound(ctx)
	defer cancel()
	var fault error
	live := newLiveLine(s.notes)
	answered := 0
	for line := range s.startWaits(ctx, file) {
		live.show(fmt.Sprintf("%d of %d answered; waiting for line %d", answered, count.stored, line.number))
		<-line.done
		live.clear()
		switch {
		case errors.Is(line.err, client.ErrConflict):
			s.reportConflict(line.requestLine, count)
		case line.err != nil:
			if fault == nil {
				fault = fmt.Errorf("line %d: %w", line.number, how.explain(line.err))
				cancel()
			}
			continue
		case line.result.Outcome == events.Completed:
			count.completed++
		default:
			count.failed++
		}
		if answered++; s.json {
			printJSON(s.printer, line.result)
		} else if line.err == nil {
			s.linef("line %d: %s", line.number, describeResult(line.result))
		}
	}
	s.linef("%d completed, %d failed, %d not known", count.completed, count.failed, count.stored-answered)
	return fault
}
