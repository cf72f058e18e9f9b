package engine

import (
	"fmt"
	"runtime/debug"
	"time"

	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/pkg/events"
)

// stopOnPanic is deferred. It keeps a bug that one group meets from ending this worker, and then each that takes the
// group over. The decision is thrown away unsaved, as in a crash.
func (l *loop) stopOnPanic(leaving bool) {
	cause := recover()
	if cause == nil {
		return
	}
	l.log(zerolog.ErrorLevel).Str("panic", fmt.Sprint(cause)).Bytes("stack", debug.Stack()).Msg("the group is stopped by a bug in scaler")
	l.endTenure()
	if err := l.noteStop(); err != nil {
		l.log(zerolog.WarnLevel).Err(err).Msg("cannot note in the record that the group is stopped")
	}
	if l.stoppedUntil = time.Now().Add(recheck); leaving {
		l.s.remove(l, false)
	} else {
		l.pokeIn(recheck)
	}
}

// noteStop has the group's status say that it is stopped, and lets any worker take it. The panic's own words stay in
// the log, since they could quote anything.
func (l *loop) noteStop() error {
	stored, err := l.s.Store.Load(l.ctx, store.Groups, l.token)
	if err != nil || stored.Data == nil {
		return err
	}
	record, err := group.DecodeRecord(stored.Data)
	if err != nil {
		return err
	}
	if err := l.checkFree(record.Owner); err != nil {
		return err
	}
	record.Owner, record.Held = "", true
	record.LastError = &events.ErrorStatus{
		Reason: events.ProviderError, At: l.s.clock.Now(),
		Message: fmt.Sprintf("the group is stopped by a bug in scaler, and is tried again each minute: see the log of worker %s", l.s.id),
	}
	data, err := record.Encode()
	if err == nil {
		_, err = l.s.Store.Swap(l.ctx, store.Groups, l.token, stored.Revision, data, 0)
	}
	return err
}
