// Chaos runs worker processes, a gateway, three nats-server processes and every simulated cloud under steady load and faults.
// It then heals everything, and counts what went wrong from what a user could see: the acknowledged requests, the
// results stream, the clouds' own histories and what the machines' agents saw. It reads scaler's records only to search
// them for secrets, and to see that a group is held. Run it with make chaos.
//
// The seed fixes the random choices, but not how the processes interleave, so a failure keeps its logs.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"regexp"
	"syscall"
	"time"
)

const (
	exitFailed, exitUsage, exitInterrupted = 1, 2, 130
)

func main() { os.Exit(run()) }

func run() int {
	r := &round{}
	flag.StringVar(&r.programs, "programs", "", "the `folder` that holds scaler-worker, scaler-publisher and nats-server")
	flag.StringVar(&r.released, "released", "", "the `path` of the last release's scaler-worker, if the round is to begin with a rolling update from it")
	flag.DurationVar(&r.duration, "duration", 10*time.Minute, "how long faults go on, after that update")
	flag.TextVar(&r.only, "faults", regexp.MustCompile(""), "a `regexp` that the names of faults must match")
	flag.Uint64Var(&r.seed, "seed", uint64(rand.Uint32()), "seeds the requests and the faults")
	flag.Parse()
	if r.programs == "" || flag.NArg() > 0 {
		flag.Usage()
		return exitUsage
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	var err error
	if r.dir, err = os.MkdirTemp("", "scaler-chaos-"); err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		return exitFailed
	}
	fmt.Printf("seed %d, faults for %s, logs in %s\n", r.seed, r.duration, r.dir)
	err = r.play(ctx)
	if err != nil && ctx.Err() == nil {
		fmt.Fprintf(os.Stderr, "FAILED with SEED=%d: %v\nThe logs, the evidence and the streams are kept in %s\n", r.seed, err, r.dir)
		return exitFailed
	}
	if err := errors.Join(ctx.Err(), os.RemoveAll(r.dir)); errors.Is(err, context.Canceled) {
		fmt.Fprintln(os.Stderr, "interrupted")
		return exitInterrupted
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		return exitFailed
	}
	return 0
}
