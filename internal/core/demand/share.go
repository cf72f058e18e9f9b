package demand

import "github.com/scaler/scaler/internal/core/turn"

// Share is set on a claim that is this group's part of a pool's. The pool reads it from the record.
type Share struct {
	Pool string `json:"pool"`
	// Ask is the id of the last request that sized it, and Refusal why it has got less than that asked for.
	Ask     string     `json:"ask,omitempty"`
	Refusal turn.Cause `json:"refusal,omitzero"`
	// Done counts its nodes that have said so. The pool's requests count those too, so that one which crosses a done
	// does not make that node good.
	Done int `json:"done,omitempty"`
}

// EditShare changes a claim's share, if it is one.
func (d *Demand) EditShare(claim *Claim, change func(*Share)) {
	if claim != nil && claim.Share.Pool != "" {
		change(&claim.Share)
		d.Changes.Note(claim, true)
	}
}

// Refuse tells the pool, if a holder has one, why it will not get all that it asked for.
func (d *Demand) Refuse(holder Holder, cause *turn.Cause) {
	d.EditShare(d.Claim(holder), func(s *Share) { s.Refusal = *cause })
}

// Fix sets the size of a pool's own claim, which waits for no room.
func (d *Demand) Fix(claim *Claim, count int) {
	d.edit(claim, func() { claim.Count, claim.Granted = count, count })
}
