// Command bench measures the figures of docs/performance.md, each beside its baseline, on loopback.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"time"
)

// limit stops a run that hangs.
const limit = time.Hour

// bench is one run's settings.
type bench struct {
	bin     string
	rounds  int
	servers []servers
}

type measurement struct {
	name string
	run  func(*bench, context.Context) error
}

var measurements = []measurement{
	{"burst", (*bench).burst},
	{"latency", (*bench).latency},
	{"spare", (*bench).spare},
	{"cost", (*bench).cost},
	{"cloud", (*bench).cloud},
	{"isolation", (*bench).isolation},
	{"takeover", (*bench).takeover},
	{"failover", (*bench).failover},
	{"scaling", (*bench).scaling},
	{"backlog", (*bench).backlog},
	{"restart", (*bench).restart},
	{"fleet", (*bench).fleet},
	{"memory", (*bench).memory},
	{"workers", (*bench).workers},
	{"check-in", (*bench).checkIn},
	{"history", (*bench).history},
	{"spill", (*bench).spill},
	{"launch", (*bench).launch},
	{"gitea", (*bench).gitea},
	{"stock", (*bench).stock},
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() error {
	b := &bench{}
	flag.StringVar(&b.bin, "bin", "bin", "folder with scaler-worker and scaler-publisher")
	flag.IntVar(&b.rounds, "rounds", 3, "interleaved rounds, of which the median is shown")
	only := flag.String("only", "", "measurements to run, with commas (default: all)")
	kinds := flag.Int("servers", len(allServers), "how many of the server settings to use")
	profile := flag.String("cpuprofile", "", "write a CPU profile to this file")
	work := flag.String("work", "", "be the worker whose cost is measured, on this NATS server")
	config := flag.String("config", "", "the configuration for -work")
	groups := flag.Int("groups", 1, "without -config, how many plain groups -work serves")
	bare := flag.String("bare", "", "be the bare HTTP server whose cost is measured, on this address")
	serve := flag.String("serve", "", "be a NATS server with this configuration")
	flag.Parse()
	b.rounds, b.servers = max(b.rounds, 1), allServers[:min(max(*kinds, 1), len(allServers))]

	chosen, err := choose(*only)
	if err != nil {
		return err
	}
	if *profile != "" {
		file, err := os.Create(*profile)
		if err != nil {
			return err
		}
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	if *work != "" {
		return beMeasured(ctx, *work, cmp.Or(*config, configFor(instantAccount, *groups)))
	}
	if *serve != "" {
		return beServer(ctx, *serve)
	}
	if *bare != "" {
		return beBareServer(ctx, *bare)
	}
	fmt.Printf("%s %s/%s, %d cores, median of %d rounds\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), b.rounds)
	for _, m := range chosen {
		fmt.Printf("\n%s\n", m.name)
		if err := m.run(b, ctx); err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
	}
	return nil
}

func choose(only string) ([]measurement, error) {
	if only == "" {
		return measurements, nil
	}
	var chosen []measurement
	for name := range strings.SplitSeq(only, ",") {
		i := slices.IndexFunc(measurements, func(m measurement) bool { return m.name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no measurement named %q", name)
		}
		chosen = append(chosen, measurements[i])
	}
	return chosen, nil
}

// sample is one way to get a figure.
type sample func() (float64, error)

// interleave takes each sample in turn, round after round, and returns their medians.
func (b *bench) interleave(samples ...sample) ([]float64, error) {
	figures := make([][]float64, len(samples))
	for range b.rounds {
		for i, take := range samples {
			runtime.GC()
			figure, err := take()
			if err != nil {
				return nil, err
			}
			figures[i] = append(figures[i], figure)
		}
	}
	medians := make([]float64, len(samples))
	for i := range figures {
		medians[i] = percentile(figures[i], 50)
	}
	return medians, nil
}

func percentile(figures []float64, p int) float64 {
	slices.Sort(figures)
	return figures[(len(figures)*p+99)/100-1]
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// goal is what a figure must reach and what it aims at. More is better if aim is above must.
type goal struct{ must, aim float64 }

func (g goal) judge(figure float64) string {
	reaches := func(bound float64) bool { return figure <= bound }
	if g.aim > g.must {
		reaches = func(bound float64) bool { return figure >= bound }
	}
	switch {
	case reaches(g.aim):
		return fmt.Sprintf("%.2f (reaches the aim of %g)", figure, g.aim)
	case reaches(g.must):
		return fmt.Sprintf("%.2f (reaches %g; the aim is %g)", figure, g.must, g.aim)
	}
	return fmt.Sprintf("%.2f (MISSES %g)", figure, g.must)
}
