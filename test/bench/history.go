package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/core/history"
	"github.com/scaler/scaler/pkg/events"
)

const (
	// jobs each have a machine of their own, whose life is five entries in three lines.
	jobs            = 200_000
	jobEvery        = 12 * time.Second
	jobLife         = 10 * time.Second
	linesPerMessage = 5
)

func jobNode(job int) string { return fmt.Sprintf("i-%017x", uint64(job+1)*0x9e3779b97f4a7c15) }

// history reads a million entries, all of one group and one month, with the real program.
func (b *bench) history(ctx context.Context) error {
	s := b.servers[0]
	_, err := on(ctx, s, func(r *rig) (float64, error) {
		if err := r.writeJobs(ctx); err != nil {
			return 0, err
		}
		for _, read := range []struct {
			what    string
			seconds float64
			args    []string
			right   func(output []byte) bool
		}{
			{"one node's history", 2, []string{"history", groupName(0), "--node", jobNode(jobs / 2)}, func(output []byte) bool { return bytes.Count(output, []byte("\n")) == 5 }},
			{"a month's usage", 5, []string{"usage", "--since", "30d"}, addsUp},
			{"the same by claim", 5, []string{"usage", "--since", "30d", "--by", "claim"}, addsUp},
		} {
			var peak float64
			took, err := b.interleave(func() (float64, error) {
				output, seconds, size, err := b.runPublisher(ctx, append(read.args, "--json", "--nats-url", r.url))
				if peak = max(peak, size); err == nil && !read.right(output) {
					err = fmt.Errorf("%s is wrong: %.500s", read.what, output)
				}
				return seconds, err
			})
			if err != nil {
				return 0, err
			}
			fmt.Printf("  %s  %s: seconds %s, peak MB %s\n", s, read.what, goal{read.seconds, read.seconds}.judge(took[0]), goal{200, 200}.judge(peak))
		}
		return 0, nil
	})()
	return err
}

func addsUp(output []byte) bool {
	total := 0.0
	for line := range bytes.Lines(output) {
		var row events.UsageRow
		if json.Unmarshal(line, &row) != nil {
			return false
		}
		total += row.NodeSeconds
	}
	return math.Abs(total-jobs*jobLife.Seconds()) < 1
}

var peakResident = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// runPublisher polls the process's peak memory. The figure that wait returns would include this process's own, from before the exec.
func (b *bench) runPublisher(ctx context.Context, args []string) (output []byte, seconds, megabytes float64, err error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, filepath.Join(b.bin, "scaler-publisher"), args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return nil, 0, 0, err
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case err := <-ended:
			if err != nil || megabytes == 0 {
				return nil, 0, 0, fmt.Errorf("%s failed, or /proc does not show its memory: %w: %s", cmd, err, &stderr)
			}
			return stdout.Bytes(), time.Since(began).Seconds(), megabytes, nil
		case <-time.After(20 * time.Millisecond):
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
			if match := peakResident.FindSubmatch(status); match != nil {
				size, _ := strconv.ParseFloat(string(match[1]), 64)
				megabytes = size * 1024 / 1e6
			}
		}
	}
}

// writeJobs stores the history of a single-use group, with the workers' own writer.
func (r *rig) writeJobs(ctx context.Context) error {
	var h history.History
	first, job := time.Now().UTC().Add(-jobs*jobEvery), 0
	return r.publish(ctx, jobs*3/linesPerMessage, func(int) *nats.Msg {
		for ; len(h.Waiting) < linesPerMessage; job++ {
			writeJob(&h, job, first.Add(time.Duration(job)*jobEvery), r.store.PartSize())
		}
		message := &nats.Msg{Subject: namespace.HistorySubject(groupName(0))}
		for _, line := range h.Waiting[:linesPerMessage] {
			message.Data = append(append(message.Data, line.JSON...), '\n')
		}
		h.Waiting = h.Waiting[linesPerMessage:]
		return message
	})
}

func writeJob(h *history.History, job int, at time.Time, limit int) {
	born := at.Truncate(time.Millisecond)
	created := events.HistoryEntry{Time: born, Node: jobNode(job), Name: fmt.Sprint("ci-", job), Kind: events.ChangeCreated}
	ready := events.HistoryEntry{Time: born.Add(jobLife / 5), Node: created.Node, Kind: events.ChangeReady}
	held := events.HistoryEntry{
		Time: ready.Time, Node: created.Node, Kind: events.ChangeHeld, Source: fmt.Sprint("team-", job%8), Claim: fmt.Sprint("job-", job),
		Labels: map[string]string{"repo": fmt.Sprint("repo-", job%50)}, Request: fmt.Sprintf("claim-%09d", job), Since: born, InstanceType: "c7i.xlarge", Price: 0.1785,
	}
	freed := held
	freed.Kind, freed.Since, freed.Time = events.ChangeFreed, held.Time, born.Add(jobLife-time.Second)
	freed.Cause, freed.Request = events.CauseReleased, fmt.Sprintf("release-%09d", job)
	removed := freed
	removed.Kind, removed.Since, removed.Time, removed.Name, removed.Labels = events.ChangeRemoved, freed.Time, born.Add(jobLife), created.Name, nil
	h.Write(at, []events.HistoryEntry{created}, history.Size{Target: 1}, limit)
	h.Write(at.Add(jobLife/5), []events.HistoryEntry{ready, held}, history.Size{Target: 1, Ready: 1}, limit)
	h.Write(at.Add(jobLife), []events.HistoryEntry{freed, removed}, history.Size{}, limit)
}
