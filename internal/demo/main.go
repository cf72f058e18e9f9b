// Command demo is what `make demo` runs. It drives the built programs through a short story and checks each outcome.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"
)

// timeLimit ends a demo that is stuck.
const timeLimit = 5 * time.Minute

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: demo DIR, where DIR holds scaler-worker and scaler-publisher")
		os.Exit(2)
	}
	// SIGPIPE is here so that `make demo | head` cleans up too.
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	switch err := run(interrupted, os.Args[1]); {
	case interrupted.Err() != nil:
		fmt.Println("\nInterrupted. Nothing is left running.")
	case err != nil:
		fmt.Fprintln(os.Stderr, "\nThe demo failed:", err)
		os.Exit(1)
	default:
		fmt.Println("\nEvery request took effect once and has one result. Nothing is left running.")
	}
}

func run(interrupted context.Context, binDir string) error {
	ctx, cancel := context.WithTimeout(interrupted, timeLimit)
	defer cancel()
	binDir, err := filepath.Abs(binDir)
	if err != nil {
		return err
	}
	s := &stage{binDir: binDir}
	defer s.close()
	for _, scene := range []func(context.Context) error{s.open, s.scaleUp, s.resend, s.scaleDown, s.retry, s.crash, s.finish} {
		if err := scene(ctx); err != nil {
			if interrupted.Err() == nil {
				s.printLogs()
			}
			return err
		}
	}
	return nil
}
