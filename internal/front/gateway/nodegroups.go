package gateway

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/status"
)

const (
	// lookGap is the least time between two looks, however many made-up groups are asked for.
	lookGap = 200 * time.Millisecond
	// lookTimeout may cut a look short. The next goes on from there.
	lookTimeout = 3 * time.Second
	// idleLookGap is the time between looks while no group checks in.
	idleLookGap = 5 * time.Second
)

var errNoCheckIn = errors.New("no group of that name checks in")

// nodeGroups knows which groups check in. It reads all that has changed at once, and never by a name that a caller gave.
type nodeGroups struct {
	conn   jsapi.Conn
	stream string
	// missed has, for each such group, an *atomic.Bool: whether a call that may have been a node's was turned away.
	missed sync.Map
	// some is closed once any group is seen to check in.
	some    chan struct{}
	sawSome func()

	// turn guards the rest.
	turn     chan struct{}
	follower *status.Follower
	looked   time.Time
	fault    error
}

func newNodeGroups(conn jsapi.Conn, stream string, reader *status.Reader) *nodeGroups {
	n := &nodeGroups{conn: conn, stream: stream, some: make(chan struct{}), turn: make(chan struct{}, 1), follower: reader.Follow(nil)}
	n.sawSome = sync.OnceFunc(func() { close(n.some) })
	return n
}

func (n *nodeGroups) has(group string) bool {
	_, found := n.missed.Load(group)
	return found
}

// confirm returns errNoCheckIn only on the strength of a look that began after the call.
func (n *nodeGroups) confirm(ctx context.Context, group string) error {
	if err := n.look(ctx); err != nil || n.has(group) {
		return err
	}
	return errNoCheckIn
}

// look shares one reading among all that asked before it began.
func (n *nodeGroups) look(ctx context.Context) error {
	asked := time.Now()
	select {
	case n.turn <- struct{}{}:
		defer func() { <-n.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	// A refusal would only be repeated, and logged each time.
	if n.looked.After(asked) || jsapi.Denied(n.fault) {
		return n.fault
	}
	time.Sleep(lookGap - time.Since(n.looked))
	n.looked = time.Now()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookTimeout)
	defer cancel()
	n.fault = n.conn.UnlessDenied(ctx, n.stream, func(ctx context.Context) error { return n.follower.CatchUp(ctx, n.learn) })
	return n.fault
}

func (n *nodeGroups) learn(name string, group *status.Group) {
	// Only its worker can say whether the nodes of a group that cannot be read exist.
	if group == nil || (!group.ChecksIn && group.Unreadable == nil) {
		n.missed.Delete(name)
		return
	}
	n.missed.LoadOrStore(name, new(atomic.Bool))
	if group.ChecksIn {
		n.sawSome()
	}
}

// awaitSome reports whether a group came to check in before ctx ended.
func (n *nodeGroups) awaitSome(ctx context.Context) bool {
	for {
		gap := idleLookGap
		if !n.conn.IsConnected() || n.look(ctx) != nil {
			gap = time.Second
		}
		select {
		case <-n.some:
			return true
		case <-ctx.Done():
			return false
		case <-time.After(gap):
		}
	}
}

func (n *nodeGroups) turnedAway(group string) {
	if missed, found := n.missed.Load(group); found {
		missed.(*atomic.Bool).Store(true)
	}
}

// allPassed reports whether no call was turned away since it was last asked.
func (n *nodeGroups) allPassed(group string) bool {
	missed, found := n.missed.Load(group)
	return found && !missed.(*atomic.Bool).Swap(false)
}
