package simulation

import (
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

var (
	seeds    = flag.Uint64("seeds", 2000, "how many seeds to run")
	from     = flag.Uint64("from", 0, "the first seed")
	stride   = flag.Uint64("stride", 1, "the step from one seed to the next; the number of plots keeps to one plot")
	lines    = flag.Int("lines", 40, "how many of the last lines of a failed history to print")
	failures = flag.Int("failures", 3, "how many failed seeds end the run")
)

func TestSeeds(t *testing.T) {
	// Runs keep little and make much garbage.
	defer debug.SetGCPercent(debug.SetGCPercent(1000))
	var next atomic.Uint64
	var mu sync.Mutex
	var failed []uint64
	var running sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		running.Go(func() {
			for n := next.Add(1); n <= *seeds; n = next.Add(1) {
				seed := *from + (n-1)**stride
				if failure, _ := Run(seed, false); failure != "" {
					mu.Lock()
					if failed = append(failed, seed); len(failed) >= *failures {
						next.Store(*seeds)
					}
					mu.Unlock()
				}
			}
		})
	}
	running.Wait()

	slices.Sort(failed)
	for _, seed := range failed {
		failure, history := Run(seed, true)
		t.Errorf("seed %d fails %s\n%s\nreplay: make soak SEEDS=1 FROM=%d TAIL=1000", seed, failure, shorten(history), seed)
	}
	if len(failed) == 0 {
		t.Logf("%d seeds from %d are clean", *seeds, *from)
	}
}

// shorten keeps the settings and the last lines.
func shorten(history []string) string {
	cut := max(len(history)-*lines, 0)
	kept := slices.DeleteFunc(slices.Clone(history[:cut]), func(line string) bool { return !strings.Contains(line, setupMark) })
	if len(kept) < cut {
		kept = append(kept, fmt.Sprintf("(%d lines left out)", cut-len(kept)))
	}
	return strings.Join(append(kept, history[cut:]...), "\n")
}

func TestASeedReplaysIdentically(t *testing.T) {
	for seed := range uint64(50) {
		_, first := Run(seed, true)
		if _, second := Run(seed, true); !slices.Equal(first, second) {
			t.Fatalf("seed %d plays out in two ways:\n%s\n\n%s", seed, strings.Join(first, "\n"), strings.Join(second, "\n"))
		}
	}
}

// A mishap that no longer happens would leave every seed clean.
func TestTheFirstSeedsMeetEveryMishap(t *testing.T) {
	unmet := []string{
		string(beforeSave), string(duringSave), string(afterSave), string(pastFence), string(afterCall), string(beforePublish), string(afterPublish),
		"is cut off", "is ousted, and dead: true", "is ousted, and dead: false",
		"loses a swap", "the provider panics", "isolated", "wakes", "late true", "stops serving", "reloads", "somebody else deletes", "drift", "undrain",
		"out_of_stock", "failed limit", "failed invalid", "unknown_group", "superseded", "cancelled", "blocked",
		"is purged", "is held", "starts afresh", "forget leaves", "the cloud terminates", "launches ahead", "is retired",
		"the history stream is away", "to take n", `"pool":"pool-g"`, "hangs: true", "is stopped: true", "is done", "the gateway is down", "the image is bad",
		string(Naming), string(Keyless), string(Counting), string(Token),
	}
	for seed := uint64(0); seed < 1000 && len(unmet) > 0; seed++ {
		_, history := Run(seed, true)
		text := strings.Join(history, "\n")
		unmet = slices.DeleteFunc(unmet, func(mishap string) bool { return strings.Contains(text, mishap) })
	}
	if len(unmet) > 0 {
		t.Errorf("no history has %q", unmet)
	}
}
