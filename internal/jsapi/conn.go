package jsapi

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Conn is a connection and the JetStream that it is to use. Every call to JetStream's API takes its subject from here.
type Conn struct {
	*nats.Conn
	// Domain is empty for the JetStream of the server that is dialled.
	Domain string
}

// CheckDomain refuses what cannot be a JetStream domain. The empty one is valid.
func CheckDomain(domain string) error {
	if strings.ContainsAny(domain, ".*>") || strings.ContainsFunc(domain, unicode.IsSpace) {
		return fmt.Errorf("%q is not a JetStream domain: give the bare name, such as hub", domain)
	}
	return nil
}

// API returns the subject of a call, such as STREAM.INFO.NAME.
func (c Conn) API(call string) string {
	if c.Domain == "" {
		return jetstream.DefaultAPIPrefix + call
	}
	return "$JS." + c.Domain + ".API." + call
}

// JetStream returns nats.go's client of the API. It contacts nothing.
func (c Conn) JetStream(options ...jetstream.JetStreamOpt) jetstream.JetStream {
	// Only an empty prefix or a malformed option can make this fail.
	js, _ := jetstream.NewWithAPIPrefix(c.Conn, c.API(""), options...)
	return js
}
