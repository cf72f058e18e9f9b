// Command drain is a small drain responder. A node is busy while a file with its name exists in a folder:
// have your job runner create that file before it starts a job, and take no job while <name>.draining exists.
//
//	go run ./examples/drain -group ci -dir ./busy
package main

import (
	"context"
	"errors"
	"flag"
	"io/fs"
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
	source := flag.String("source", "", "answer only for the nodes of this source's claims, as beside a connector")
	dir := flag.String("dir", ".", "folder with a file for each busy node")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	conn, err := nats.Connect(*url, nats.MaxReconnects(-1))
	if err == nil {
		err = serve(ctx, conn, *group, *source, *dir)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func serve(ctx context.Context, conn *nats.Conn, group, source, dir string) error {
	// Node names come from outside, and a Root keeps them inside the folder.
	folder, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	scaler, err := client.New(conn, client.Options{})
	if err != nil {
		return err
	}
	return scaler.ServeDrain(ctx, group, func(_ context.Context, request events.DrainRequest) events.DrainReply {
		if source != "" && request.Source != source {
			return events.DrainReply{}
		}
		reply, err := decide(folder, request)
		if err != nil {
			// With no reply the node stays, which is the safe way to fail.
			log.Print(err)
			return events.DrainReply{}
		}
		return reply
	})
}

func decide(folder *os.Root, request events.DrainRequest) (events.DrainReply, error) {
	name, done := request.Node.Name, events.DrainReply{Status: events.Drained}
	if request.Action == events.Undrain {
		return done, folder.RemoveAll(name + ".draining")
	}

	// Stop new work first and look for running work second, or a job could start between the two.
	err := folder.WriteFile(name+".draining", nil, 0o644)
	if _, missing := folder.Stat(name); errors.Is(missing, fs.ErrNotExist) {
		return done, err
	}
	return events.DrainReply{Status: events.Draining, Message: "a job is running"}, err
}
