package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/nats-io/nuid"
	"github.com/spf13/cobra"

	"github.com/scaler/scaler/internal/cli"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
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
				s.learnGroups(ctx)
				if !how.anyGroup && file.checkGroups(s) {
					return fmt.Errorf("%w\n%s", file.refusal(), sendAnywayHint)
				}
				if err := file.refusal(); err != nil {
					return err
				}
				if file.unnamed > 0 {
					// Said before anything is sent, so that it is known even if this process is killed.
					s.warnf("Lines without an id get %s-N, where N is the line's number.", idPrefix)
				}
				return s.sendFile(ctx, file, how.waitFlags)
			})
			switch {
			case !reached && len(file.faults) > 0:
				return file.refusal()
			case file.unnamed > 0:
				return adviseIfUnknown(err, "Sending the same file again is safe with --id "+shellWord(idPrefix))
			default:
				return adviseIfUnknown(err, "Every line has an id, so sending the same file again is safe.")
			}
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

// tally counts what became of a file's lines.
type tally struct{ repeats, conflicts, completed, failed int }

func (s *session) sendFile(ctx context.Context, file *requestFile, how waitFlags) error {
	receipts, err := s.storeLines(ctx, file.lines)
	var count tally
	for i := range receipts {
		receipt, line := &receipts[i], file.lines[i]
		receipt.Repeat = receipt.Repeat || line.repeat
		if receipt.Conflict {
			s.reportConflict(line, &count)
		} else if receipt.Repeat {
			count.repeats++
		}
		if s.json && !how.wait {
			printJSON(s.printer, receipt)
		}
	}
	if err != nil {
		return exitFor(fmt.Errorf("line %d: %w; %s before it stored", file.lines[len(receipts)].number, err, counted(len(receipts), "request")))
	}
	s.linef("%s stored: %d new, %s, %s", counted(len(receipts), "request"),
		len(receipts)-count.repeats-count.conflicts, counted(count.repeats, "repeat"), counted(count.conflicts, "conflict"))
	if how.wait {
		err = s.awaitLines(ctx, file.lines, receipts, how, &count)
	}
	switch {
	case err != nil:
		return exitFor(err)
	case count.conflicts > 0:
		return cli.ExitError{Code: exitConflict}
	case count.failed > 0:
		return cli.ExitError{Code: exitFailed}
	}
	return nil
}

func (s *session) reportConflict(line requestLine, count *tally) {
	count.conflicts++
	s.warnf("line %d: %v", line.number, conflict(line.Group, line.Request))
}

// storeLines returns the receipts of the lines before the first one that was not acknowledged.
func (s *session) storeLines(ctx context.Context, lines []requestLine) ([]client.Receipt, error) {
	stored := make([]client.Receipt, 0, len(lines))
	for len(stored) < len(lines) {
		var batch []client.Submission
		for _, line := range lines[len(stored):min(len(lines), len(stored)+linesAtOnce)] {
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

type waitOutcome struct {
	result events.Result
	err    error
}

// awaitLines prints each line's result, in the file's order.
func (s *session) awaitLines(ctx context.Context, lines []requestLine, receipts []client.Receipt, how waitFlags, count *tally) error {
	ctx, cancel := how.bound(ctx)
	defer cancel()
	waits := make(chan chan waitOutcome, waitsAtOnce)
	go func() {
		defer close(waits)
		for _, receipt := range receipts {
			wait := make(chan waitOutcome, 1)
			waits <- wait
			go func() {
				result, err := s.client.Wait(ctx, receipt)
				wait <- waitOutcome{result, err}
			}()
		}
	}()

	var fault error
	live := newLiveLine(s.notes)
	unknown := 0
	for i, line := range lines {
		live.show(fmt.Sprintf("%d of %d answered; waiting for line %d", i-unknown, len(lines), line.number))
		outcome := <-<-waits
		live.clear()
		switch {
		case errors.Is(outcome.err, client.ErrConflict):
			if !receipts[i].Conflict {
				s.reportConflict(line, count)
			}
		case outcome.err != nil:
			if unknown++; fault == nil {
				fault = fmt.Errorf("line %d: %w", line.number, how.explain(outcome.err))
				cancel()
			}
			continue
		case outcome.result.Outcome == events.Completed:
			count.completed++
		default:
			count.failed++
		}
		if s.json {
			printJSON(s.printer, outcome.result)
		} else if outcome.err == nil {
			s.linef("line %d: %s", line.number, describeResult(outcome.result))
		}
	}
	s.linef("%d completed, %d failed, %d not known", count.completed, count.failed, unknown)
	return fault
}
