package engine

import (
	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/internal/runtime/ledger"
)

// book sends a saved booking to the account's ledger, in the background.
func (l *loop) book(t *tenure, booking group.Booking) {
	f, settings := l.s.fleet.Load(), t.record.Settings
	account := ledger.Account{Name: settings.Account, Limits: settings.Limits, Groups: f.GroupsOf(settings.Account)}
	request := ledger.Request{Group: l.token, Record: t.record.ID, Booking: booking}
	go func() {
		// The swap may carry other groups' bookings too, so it does not end with this tenure.
		booked := f.Ledger.Book(l.s.ctx, l.s.Store, account, request)
		if booked.Err != nil && t.ctx.Err() == nil {
			l.log(zerolog.InfoLevel).Err(booked.Err).Msg("waiting for the account's limits")
		}
		l.post(t, func(mail *group.Input) { mail.Booked = &booked })
	}()
}
