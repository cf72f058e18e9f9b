// Command demo is what `make demo` and `make demo-cloud` run. It drives the built programs through a short story and
// checks each outcome.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// timeLimit ends a demo that is stuck.
const timeLimit = 5 * time.Minute

func main() {
	cloud := flag.Bool("cloud", false, "scale groups in the simulated clouds")
	stay := flag.Bool("stay", false, "with -cloud, keep everything running until interrupted")
	if flag.Parse(); flag.NArg() != 1 || *stay && !*cloud {
		fmt.Fprintln(os.Stderr, "usage: demo [-cloud [-stay]] DIR, where DIR holds scaler-worker and scaler-publisher")
		os.Exit(2)
	}
	// SIGPIPE is here so that `make demo | head` cleans up too.
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	switch err := run(interrupted, flag.Arg(0), *cloud, *stay); {
	case interrupted.Err() != nil:
		fmt.Println("\nInterrupted. Nothing is left running.")
	case err != nil:
		fmt.Fprintln(os.Stderr, "\nThe demo failed:", err)
		os.Exit(1)
	default:
		fmt.Println("\nEvery request took effect once and has one result. Nothing is left running.")
	}
}

func run(interrupted context.Context, binDir string, cloud, stay bool) error {
	ctx, cancel := context.WithTimeout(interrupted, timeLimit)
	defer cancel()
	binDir, err := filepath.Abs(binDir)
	if err != nil {
		return err
	}
	s := &stage{binDir: binDir, clouds: map[string]simkit.Cloud{}, answered: map[[2]string]bool{}}
	defer s.close()
	scenes := []func(context.Context) error{s.openLocal, s.scaleUp, s.resend, s.scaleDown, s.retry, s.singleUse, s.crash, s.finish}
	if cloud {
		scenes = []func(context.Context) error{s.openClouds, s.scaleClouds, s.finish}
	}
	if stay {
		// The time limit is for the story, not for the user.
		scenes[len(scenes)-1] = func(context.Context) error { return s.stayUp(interrupted) }
	}
	for _, scene := range scenes {
		if err := scene(ctx); err != nil {
			if interrupted.Err() == nil {
				s.printLogs()
			}
			return err
		}
	}
	return nil
}
