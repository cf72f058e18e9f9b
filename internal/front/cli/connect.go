package cli

import (
	"fmt"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/broker/jsapi"
)

// reminderInterval is how often a program without NATS says so again.
const reminderInterval = 30 * time.Second

// Connect returns a connection that may not be up yet, and that keeps trying for as long as it is open.
func Connect(name, url string, login []nats.Option, log zerolog.Logger) (*nats.Conn, error) {
	shown := Redact(url)
	outage := &outage{
		log: log.With().Str("url", shown).Logger(),
		// A worker that is back well within its lease keeps its groups.
		delays: backoff.NewExponentialBackOff(
			backoff.WithInitialInterval(50*time.Millisecond), backoff.WithMaxInterval(500*time.Millisecond), backoff.WithMaxElapsedTime(0)),
	}
	conn, err := nats.Connect(url, append(login,
		nats.Name(name),
		nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1),
		// Credentials can be renewed, and the server's settings mended, under a waiting program.
		nats.IgnoreAuthErrorAbort(),
		nats.CustomReconnectDelay(outage.delay),
		// Held back, a heartbeat would arrive long after it was true, and a request after its sender was told that it failed.
		nats.ReconnectBufSize(-1),
		// The default takes minutes to notice a server that vanished without closing the connection.
		nats.PingInterval(5*time.Second),
		nats.NoCallbacksAfterClientClose(),
		nats.ConnectHandler(outage.end),
		nats.ReconnectHandler(outage.end),
		nats.ReconnectErrHandler(outage.report),
		nats.DisconnectErrHandler(outage.report),
		nats.ErrorHandler(func(conn *nats.Conn, _ *nats.Subscription, err error) {
			if conn.IsConnected() {
				log.Warn().Err(err).Msg("NATS reported an error")
			} else {
				outage.report(conn, err)
			}
		}),
	)...)
	if err != nil {
		return nil, fmt.Errorf("connect to NATS at %s: %w", shown, err)
	}
	return conn, nil
}

// outage paces the tries to reach NATS, and logs why they fail without a line for each.
type outage struct {
	log zerolog.Logger

	mu     sync.Mutex
	delays backoff.BackOff
	// causes holds those logged since loggedAt. Each of several servers can have its own.
	causes   map[string]bool
	loggedAt time.Time
}

func (o *outage) delay(int) time.Duration {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.delays.NextBackOff()
}

func (o *outage) report(_ *nats.Conn, err error) {
	if err == nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.causes == nil || time.Since(o.loggedAt) >= reminderInterval {
		o.causes, o.loggedAt = map[string]bool{}, time.Now()
	}
	if !o.causes[err.Error()] {
		o.causes[err.Error()] = true
		o.log.Warn().Err(err).Msg("waiting for NATS")
	}
}

func (o *outage) end(conn *nats.Conn) {
	o.mu.Lock()
	o.delays.Reset()
	o.causes = nil
	o.mu.Unlock()
	o.log.Info().Str("server", conn.ConnectedAddr()).Msg("connected to NATS")
	if version := conn.ConnectedServerVersion(); jsapi.Outdated(version) {
		o.log.Warn().Msgf("nats-server %s may lack fixes that scaler's guarantees rest on: upgrade to %s or later", version, jsapi.OldestServer)
	}
}
