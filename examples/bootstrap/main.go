// Command bootstrap is a small bootstrap responder. It gives each claimed node the file that is named after its claim:
// write a job's secret there, and then claim a node under the job's name.
//
//	go run ./examples/bootstrap -group ci -source web -dir ./secrets
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
)

func main() {
	url := flag.String("nats-url", nats.DefaultURL, "NATS server")
	group := flag.String("group", "demo", "node group")
	source := flag.String("source", events.DefaultSource, "the source whose claims to answer for")
	dir := flag.String("dir", ".", "folder with a file for each claim")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	conn, err := nats.Connect(*url, nats.MaxReconnects(-1))
	if err == nil {
		err = serve(ctx, conn, *group, *source, *dir)
	}
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func serve(ctx context.Context, conn *nats.Conn, group, source, dir string) error {
	// Claims' names come from outside, and a Root keeps them inside the folder.
	folder, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	scaler, err := client.New(conn, client.Options{})
	if err != nil {
		return err
	}
	return scaler.ServeBootstrap(ctx, group, source, func(_ context.Context, request events.BootstrapRequest) ([]byte, error) {
		secret, err := folder.ReadFile(request.Claim)
		if err != nil {
			// The node is told only to ask again.
			log.Printf("no secret for %s: %v", request.Node.Name, err)
		}
		return secret, err
	})
}
