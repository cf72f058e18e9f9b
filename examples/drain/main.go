// Command drain is a small drain responder. A node is busy while a file with its name exists in a folder:
// have your job runner create that file before it starts a job, and take no job while <name>.draining exists.
//
//	go run ./examples/drain -group ci -dir ./busy
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io/fs"
	"log"
	"os"
	"os/signal"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/pkg/events"
)

func main() {
	url := flag.String("nats-url", nats.DefaultURL, "NATS server")
	group := flag.String("group", "demo", "node group")
	dir := flag.String("dir", ".", "folder with a file for each busy node")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	conn, err := nats.Connect(*url, nats.MaxReconnects(-1))
	if err == nil {
		err = serve(conn, *group, *dir)
	}
	if err != nil {
		log.Fatal(err)
	}
	<-ctx.Done()
}

func serve(conn *nats.Conn, group, dir string) error {
	// Node names come from outside, and a Root keeps them inside the folder.
	folder, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	_, err = conn.QueueSubscribe(events.DefaultNamespace.DrainSubject(group), "drain", func(message *nats.Msg) {
		// With no reply the node stays, which is the safe way to fail.
		if err := respond(folder, message); err != nil {
			log.Print(err)
		}
	})
	return err
}

func respond(folder *os.Root, message *nats.Msg) error {
	var request events.DrainRequest
	if err := json.Unmarshal(message.Data, &request); err != nil {
		return err
	}
	name := request.Node.Name
	if request.Action == events.Undrain {
		return errors.Join(folder.RemoveAll(name+".draining"), message.Respond(nil))
	}

	// Stop new work first and look for running work second, or a job could start between the two.
	if err := folder.WriteFile(name+".draining", nil, 0o644); err != nil {
		return err
	}
	reply := events.DrainReply{Status: events.Draining, Message: "a job is running"}
	if _, err := folder.Stat(name); errors.Is(err, fs.ErrNotExist) {
		reply = events.DrainReply{Status: events.Drained}
	}
	body, err := json.Marshal(reply)
	if err != nil {
		return err
	}
	return message.Respond(body)
}
