package main

import (
	"encoding/json"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/pkg/events"
)

// silence is the answer of a node that gives none.
const silence events.DrainStatus = "(silence)"

// drainee is what a desk knows of a node.
type drainee struct {
	// answer is drained unless it is set.
	answer           events.DrainStatus
	asked, undrained bool
	// consented is when it first answered drained.
	consented time.Time
}

// desk is a group's drain responder.
type desk struct {
	mu    sync.Mutex
	nodes map[string]drainee
}

// open answers for as long as the connection lasts.
func (d *desk) open(conn *nats.Conn, group string) error {
	d.nodes = map[string]drainee{}
	_, err := conn.Subscribe(namespace.DrainSubject(group), func(message *nats.Msg) {
		var request events.DrainRequest
		if json.Unmarshal(message.Data, &request) != nil {
			return
		}
		if status := d.hear(request); status != silence {
			reply, _ := json.Marshal(events.DrainReply{Status: status})
			_ = message.Respond(reply) // It is asked again.
		}
	})
	return err
}

func (d *desk) hear(request events.DrainRequest) events.DrainStatus {
	d.mu.Lock()
	defer d.mu.Unlock()
	node, status := d.nodes[request.Node.ID], events.Drained
	switch {
	case request.Action == events.Undrain:
		node.undrained = true
	case node.answer != "":
		node.asked, status = true, node.answer
	case node.consented.IsZero():
		node.consented = time.Now()
	}
	d.nodes[request.Node.ID] = node
	return status
}

// set has these nodes give an answer from now on. With none, they consent.
func (d *desk) set(answer events.DrainStatus, ids ...string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, id := range ids {
		node := d.nodes[id]
		node.answer = answer
		d.nodes[id] = node
	}
}

func (d *desk) of(id string) drainee {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.nodes[id]
}
