package history

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
)

const (
	// DefaultWindow is how far usage reaches back from Until if it has no Since.
	DefaultWindow = 30 * 24 * time.Hour
	maxBuckets    = 1000
	maxDecoders   = 4
)

// UsageQuery says how to divide the machines' lives. Until is at most now.
type UsageQuery struct {
	Scope
	// By is source (the default), group, claim, instanceType or label:KEY. Groups and instance types have whole lives,
	// and so no rows for the base and for idle time.
	By string
	// Source leaves out all but one source's claims.
	Source string
	// Step splits the window into buckets, counted from Since.
	Step time.Duration
}

// CheckBy says what is wrong with a [UsageQuery]'s By.
func CheckBy(by string) error {
	if key, label := strings.CutPrefix(by, "label:"); label && key != "" || slices.Contains([]string{"", "source", "group", "claim", "instanceType"}, by) {
		return nil
	}
	return fmt.Errorf("%w: usage is by source, group, claim, instanceType or label:KEY, not by %q", ErrQuery, by)
}

// Usage adds up the stretches that entries have ended since the window began, and those that are still open, each cut
// to the window. So it needs no entry from before the window.
func (r *Reader) Usage(ctx context.Context, query UsageQuery) (events.Usage, error) {
	if now := time.Now(); query.Until.IsZero() || query.Until.After(now) {
		query.Until = now
	}
	query.Since = cmp.Or(query.Since, query.Until.Add(-DefaultWindow))
	if err := CheckBy(query.By); err != nil {
		return events.Usage{}, err
	}
	if query.Step < 0 || query.Step > 0 && query.Until.Sub(query.Since)/query.Step > maxBuckets {
		return events.Usage{}, fmt.Errorf("%w: the step must be positive, and split the window into at most %d", ErrQuery, maxBuckets)
	}
	t := &tally{UsageQuery: query, sums: map[cell]sum{}}
	err := r.eachMachineBooks(ctx, query.Scope, []status.TableName{status.Nodes, status.Claims}, func(books []*book) error {
		for _, b := range books {
			t.addOpen(b)
			if err := t.addEnded(ctx, b); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return events.Usage{}, err
	}
	return t.usage(), nil
}

// stretch is as much of an entry as usage needs. Only that of a freed had a holder.
type stretch struct {
	Time         time.Time       `json:"time"`
	Since        time.Time       `json:"since"`
	Kind         events.Change   `json:"kind"`
	Source       string          `json:"source"`
	Claim        string          `json:"claim"`
	Pool         string          `json:"pool"`
	Labels       json.RawMessage `json:"labels"`
	InstanceType string          `json:"instanceType"`
	Price        float64         `json:"price"`
}

type cell struct {
	bucket int
	key    string
}

type sum struct{ seconds, cost float64 }

type tally struct {
	UsageQuery
	gaps []events.HistoryGap

	mu       sync.Mutex
	sums     map[cell]sum
	unpriced float64
}

func (t *tally) addOpen(b *book) {
	labels := map[uint64]json.RawMessage{}
	for _, claim := range b.record.Claims {
		labels[claim.ID], _ = json.Marshal(claim.Labels) // text always encodes
	}
	for _, node := range b.record.Nodes {
		s := stretch{Time: cmp.Or(node.Until, t.Until), Since: node.Since, InstanceType: node.InstanceType, Price: node.Price, Pool: node.Pool}
		switch node.Use {
		case "claim":
			s.Kind, s.Source, s.Claim, s.Labels = events.ChangeFreed, node.Source, node.Claim, labels[node.ClaimID]
			if node.Labels != nil {
				s.Labels, _ = json.Marshal(node.Labels)
			}
		case "base":
			s.Kind = events.ChangeFreed
		}
		t.add(b, &s)
	}
}

// addEnded decodes on several cores, since that is most of the work and the order does not matter.
func (t *tally) addEnded(ctx context.Context, b *book) error {
	source := sourceNeedle(t.Source, confinement(t.Viewer, b.record.Rules))
	wanted := func(text []byte) bool { return bytes.Contains(text, []byte(`since"`)) && bytes.Contains(text, source) }
	decoders, ctx := errgroup.WithContext(ctx)
	runs := make(chan []byte, 32)
	for range min(runtime.GOMAXPROCS(0), maxDecoders) {
		decoders.Go(func() error {
			for run := range runs {
				if err := decodeRun(b, run, wanted, func(s *stretch) error { t.add(b, s); return nil }); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err := b.scan(ctx, t.Since, func(run []byte) error {
		select {
		case runs <- run:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}, func(g gap) error {
		// One after the window counts too: a stretch that ended in it may have begun at any time.
		if !g.sizesOnly {
			t.gaps = append(t.gaps, g.HistoryGap)
		}
		return nil
	})
	close(runs)
	return cmp.Or(decoders.Wait(), err)
}

func (t *tally) add(b *book, s *stretch) {
	if s.Kind != events.ChangeFreed || s.Claim == "" {
		s.Source, s.Claim, s.Pool = "", "", "" // They name who ended the stretch, not who had it.
	}
	// Both count from the window's start.
	from, to := max(s.Since.Sub(t.Since), 0), min(s.Time.Sub(t.Since), t.Until.Sub(t.Since))
	if s.Since.IsZero() || from >= to || !b.covers(s.Pool) || !matches(t.Source, s.Source) || !matches(confinement(t.Viewer, b.record.Rules), s.Source) {
		return
	}
	at := cell{key: t.key(b.group, s)}
	t.mu.Lock()
	defer t.mu.Unlock()
	for from < to {
		part := to - from
		if t.Step > 0 {
			at.bucket, part = int(from/t.Step), min(part, t.Step-from%t.Step)
		}
		before := t.sums[at]
		t.sums[at] = sum{before.seconds + part.Seconds(), before.cost + part.Hours()*s.Price}
		if from += part; s.Price == 0 {
			t.unpriced += part.Seconds()
		}
	}
}

func (t *tally) key(group string, s *stretch) string {
	name := s.Source
	switch label, byLabel := strings.CutPrefix(t.By, "label:"); {
	case t.By == "group":
		return group
	case t.By == "instanceType":
		name = s.InstanceType
	case s.Kind != events.ChangeFreed:
		return events.UsageIdle
	case s.Claim == "":
		return events.UsageBase
	case t.By == "claim":
		name = s.Claim
	case byLabel:
		var labels map[string]string
		_ = json.Unmarshal(s.Labels, &labels) // A claim may have none.
		name = labels[label]
	}
	if name == events.UsageBase || name == events.UsageIdle || name == events.UsageNone {
		return strconv.Quote(name)
	}
	return cmp.Or(name, events.UsageNone)
}

func (t *tally) usage() events.Usage {
	// Rounding hides the order in which the parts were added.
	round := func(x, parts float64) float64 { return math.Round(x*parts) / parts }
	rows := make([]events.UsageRow, 0, len(t.sums))
	for at, total := range t.sums {
		row := events.UsageRow{Key: at.key, NodeSeconds: round(total.seconds, 1e3), Cost: round(total.cost, 1e6)}
		if t.Step > 0 {
			row.Start = t.Since.Add(time.Duration(at.bucket) * t.Step).UTC()
		}
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b events.UsageRow) int {
		return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(b.NodeSeconds, a.NodeSeconds), strings.Compare(a.Key, b.Key))
	})
	return events.Usage{Since: t.Since.UTC(), Until: t.Until.UTC(), Rows: rows, UnpricedSeconds: round(t.unpriced, 1e3), Gaps: t.gaps}
}
