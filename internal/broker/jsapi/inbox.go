package jsapi

import (
	"strconv"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
)

// switchboard is one subscription for all of a connection's rounds. One for each round would have every server of
// the cluster search its subject cache twice.
type switchboard struct {
	prefix string
	rounds map[string]chan *nats.Msg
	last   uint64
}

var (
	boardsMu sync.Mutex
	boards   = map[*nats.Conn]*switchboard{}
)

// inbox takes the replies of one round. Its subjects are never used again, so a late reply reaches nobody.
type inbox struct {
	// prefix and any one token make a reply subject.
	prefix  string
	replies <-chan *nats.Msg
	close   func()
}

// openInbox returns an inbox that holds so many unread replies, and drops any more.
func openInbox(nc *nats.Conn, room int) (inbox, error) {
	boardsMu.Lock()
	defer boardsMu.Unlock()
	board := boards[nc]
	if board == nil {
		board = &switchboard{prefix: nc.NewInbox() + ".", rounds: map[string]chan *nats.Msg{}}
		if err := board.listen(nc); err != nil {
			return inbox{}, err
		}
		boards[nc] = board
	}
	board.last++
	round, replies := strconv.FormatUint(board.last, 36), make(chan *nats.Msg, room)
	board.rounds[round] = replies
	return inbox{prefix: board.prefix + round + ".", replies: replies, close: func() {
		boardsMu.Lock()
		defer boardsMu.Unlock()
		delete(board.rounds, round)
	}}, nil
}

func (b *switchboard) listen(nc *nats.Conn) error {
	subscription, err := nc.Subscribe(b.prefix+"*.*", func(reply *nats.Msg) {
		round, _, _ := strings.Cut(strings.TrimPrefix(reply.Subject, b.prefix), ".")
		boardsMu.Lock()
		defer boardsMu.Unlock()
		select {
		case b.rounds[round] <- reply:
		default:
		}
	})
	if err == nil {
		subscription.SetClosedHandler(func(string) {
			boardsMu.Lock()
			defer boardsMu.Unlock()
			delete(boards, nc)
		})
	}
	return err
}
