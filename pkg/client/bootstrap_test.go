package client_test

import (
	"context"
	"errors"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestBootstrapsAreBoundedAndFinishedBeforeTheEnd(t *testing.T) {
	const subject, atOnce = "scale.bootstrap.ci.default", 64
	env := scalertest.Start(t, scalertest.Options{Workers: -1})
	ctx, stop := context.WithCancel(proctest.Context(t))
	defer stop()
	started, release, ended := make(chan struct{}), make(chan struct{}), make(chan error)
	go func() {
		ended <- env.Client.ServeBootstrap(ctx, "ci", "", func(ctx context.Context, _ events.BootstrapRequest) ([]byte, error) {
			started <- struct{}{}
			<-release
			return []byte("s3cret"), ctx.Err()
		})
	}()
	proctest.Must(t, proctest.Until(ctx, func() bool {
		_, err := env.Conn.RequestWithContext(ctx, subject, nil)
		return !errors.Is(err, nats.ErrNoResponders)
	}))
	replies, err := env.Conn.SubscribeSync(nats.NewInbox())
	proctest.Must(t, err)
	// The place of the request above may not be free yet.
	for running := 0; running < atOnce; {
		proctest.Must(t, env.Conn.PublishRequest(subject, replies.Subject, []byte("{}")))
		proctest.Must(t, proctest.Until(ctx, func() bool {
			select {
			case <-started:
				running++
				return true
			default:
				_, err := replies.NextMsg(0)
				return err == nil
			}
		}))
	}
	if busy, err := env.Conn.RequestWithContext(ctx, subject, []byte("{}")); err != nil || busy.Header.Get("Nats-Service-Error-Code") != "503" {
		t.Fatalf("one more got %+v, %v", busy, err)
	}
	stop()
	close(release)
	proctest.Must(t, <-ended)
	for range atOnce {
		if reply, err := replies.NextMsg(proctest.Patience); err != nil || string(reply.Data) != "s3cret" {
			t.Fatalf("a request under way got %+v, %v", reply, err)
		}
	}
}
