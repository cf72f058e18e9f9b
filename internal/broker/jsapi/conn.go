package jsapi

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"
	"weak"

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

// CheckSize refuses a message that outgrows the server's max_payload. Any passes until a server has told its limit.
func (c Conn) CheckSize(message *nats.Msg) error {
	size := message.Size() - len(message.Subject) - len(message.Reply)
	if limit := int(c.MaxPayload()); limit > 0 && size > limit {
		return fmt.Errorf("%d bytes outgrow the server's max_payload of %d: %w", size, limit, nats.ErrMaxPayload)
	}
	return nil
}

// notes is what the process has learnt of one connection, whichever package holds it.
type notes struct {
	// permitted says, for each subject that a call can do without and that was tried, whether NATS allows it.
	permitted sync.Map
	roamer    atomic.Pointer[roamer]
	era       atomic.Pointer[era]
}

var notesByConn sync.Map

func (c Conn) notes() *notes {
	key := weak.Make(c.Conn)
	found, known := notesByConn.Load(key)
	if !known {
		fresh := &notes{}
		fresh.era.Store(newEra(time.Time{}))
		if found, known = notesByConn.LoadOrStore(key, fresh); !known {
			runtime.AddCleanup(c.Conn, func(key weak.Pointer[nats.Conn]) { notesByConn.Delete(key) }, key)
		}
	}
	return found.(*notes)
}
