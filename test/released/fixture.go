// Package released checks that today's worker carries on from what a release left behind.
package released

import (
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// Fixture is an installation whose worker was killed at work. The program in ./capture makes one.
type Fixture struct {
	// Config is the worker's configuration.
	Config  string   `json:"config"`
	Streams []Stream `json:"streams"`
	// Files is the local provider's dir, by path.
	Files map[string]string `json:"files"`
}

// Stream holds a stream's messages, but for those that have a lifetime of their own, such as heartbeats.
type Stream struct {
	Config       server.StreamConfig `json:"config"`
	LastSequence uint64              `json:"lastSequence"`
	Messages     []Message           `json:"messages"`
}

// Message is a stored message, byte for byte. Its body is in Text if it is UTF-8, and otherwise in Binary.
type Message struct {
	Sequence uint64    `json:"sequence"`
	Time     time.Time `json:"time"`
	Subject  string    `json:"subject"`
	Header   string    `json:"header,omitempty"`
	Text     string    `json:"text,omitempty"`
	Binary   []byte    `json:"binary,omitempty"`
}
