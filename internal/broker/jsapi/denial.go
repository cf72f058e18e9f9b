package jsapi

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// denialCheckInterval is how often a call that has no answer yet looks for a refusal.
	denialCheckInterval   = 20 * time.Millisecond
	checksBeforeInboxTest = 25
)

// UnlessDenied ends a call as soon as NATS refuses a subject that contains mention, or the connection's inbox.
// A refusal is no reply: it shows only as the connection's last error, and the call would wait in vain.
func (c Conn) UnlessDenied(ctx context.Context, mention string, call func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	earlier := c.LastError()
	// Most calls are answered before the first check, and so cost no goroutine.
	lookout := time.AfterFunc(denialCheckInterval, func() {
		for checks := 1; ctx.Err() == nil; checks++ {
			last := c.LastError()
			if Denied(last) && (c.concernsInbox(last) || !errors.Is(last, earlier) && strings.Contains(last.Error(), mention)) {
				cancel(last)
			} else if Denied(last) && checks == checksBeforeInboxTest {
				c.testInbox()
			}
			time.Sleep(denialCheckInterval)
		}
	})
	defer lookout.Stop()
	err := call(ctx)
	if cause := context.Cause(ctx); err != nil && Denied(cause) {
		return cause
	}
	return err
}

// testInbox has NATS refuse the inbox again, if it does: a later refusal may have displaced that one.
func (c Conn) testInbox() {
	if subscription, err := c.ChanSubscribe(c.NewRespInbox(), make(chan *nats.Msg)); err == nil {
		_ = subscription.Unsubscribe()
	}
}

func (c Conn) concernsInbox(denial error) bool {
	return strings.Contains(denial.Error(), `Subscription to "`+cmp.Or(c.Opts.InboxPrefix, "_INBOX")+".")
}

// Denied reports whether an error is a refusal by the user's permissions.
func Denied(err error) bool { return errors.Is(err, nats.ErrPermissionViolation) }
