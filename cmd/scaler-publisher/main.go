// Command scaler-publisher sends scale requests and shows what became of them.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/scaler/scaler/internal/front/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal kills a command that cannot be cancelled, such as one reading standard input.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Execute(ctx, newRootCommand(), os.Args[1:]))
}
