package answers

import "time"

// Cursor is the place of a request in the stream. A record's is that of the last request read.
type Cursor struct {
	Sequence uint64    `json:"sequence"`
	Time     time.Time `json:"time,omitzero"`
}

// Covers reports whether a request had been read by the time of the cursor. It needs no other message to exist,
// so no purge changes the answer.
//
// Neither field is enough alone. A stream that is made again or restored gives sequences out a second time, but at
// later times. A new leader's clock may be behind the old one's, but its sequences are higher.
func (c Cursor) Covers(request Cursor) bool {
	return request.Sequence <= c.Sequence && !request.Time.After(c.Time)
}

// Resume returns the sequence after which reading goes on: that of the stream's last message that the cursor covers,
// or zero if there is none. Next gives the place of the stream's first message from a sequence on, of any group,
// or the zero Cursor if there is none.
func (c Cursor) Resume(next func(from uint64) (Cursor, error)) (uint64, error) {
	low, high := uint64(0), c.Sequence
	for tries := 0; low < high; tries++ {
		from := high - (high-low)/2
		// Usually the cursor's own message is there, or else it has expired with all before it.
		switch tries {
		case 0:
			from = high
		case 1:
			from = low + 1
		}
		found, err := next(from)
		switch {
		case err != nil:
			return 0, err
		case found.Sequence != 0 && c.Covers(found):
			low = found.Sequence
		default:
			high = from - 1
		}
	}
	return low, nil
}
