package providertest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/scaler/scaler/pkg/providers"
)

// patience bounds each call and each wait. Only a failing case uses it up.
const patience = time.Minute

var errRefused = errors.New("the suite's gate is shut")

// reporter is the part of testing.T that cases use, so that the suite's own tests can watch it fail.
type reporter interface {
	Helper()
	Context() context.Context
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// session plays the worker for one case. Methods that return an error may be called from any goroutine.
type session struct {
	Harness
	t        reporter
	provider providers.Provider
	a, b     providers.Group

	gateShut        atomic.Bool
	admitted        atomic.Int64
	earlierRequests int

	mu        sync.Mutex
	following map[string][]providers.Followed // by group
}

func newSession(t reporter, h Harness) *session {
	t.Helper()
	switch {
	case h.Driver.Name == "" || h.Driver.Open == nil || h.Inventory == nil:
		t.Fatalf("a Harness needs an Inventory, and a Driver with Name and Open")
	case h.Groups[0].Name == h.Groups[1].Name:
		t.Fatalf("a Harness needs two Groups with different names")
	case h.BreakPage != nil && h.PageSize <= 0:
		t.Fatalf("a Harness with BreakPage needs a PageSize")
	case h.UserData != nil && !h.Driver.Capabilities(nil).OwnUserData:
		t.Fatalf("a Harness with UserData needs a Driver that declares OwnUserData")
	}
	s := &session{Harness: h, t: t, a: h.Groups[0], b: h.Groups[1], following: map[string][]providers.Followed{}}
	s.Account.Gate = func(context.Context) error {
		if s.gateShut.Load() {
			return errRefused
		}
		s.admitted.Add(1)
		return nil
	}
	s.earlierRequests = s.requests()
	s.provider = s.open()
	return s
}

// open makes a provider that shares nothing with the others but the back end, as another worker's would.
func (s *session) open() providers.Provider {
	s.t.Helper()
	before := s.requests()
	provider, err := s.Driver.Open(s.Account)
	s.must("Open", s.screen(err))
	if s.requests() != before {
		s.t.Fatalf("Open contacted the cloud")
	}
	return provider
}

func (s *session) requests() int {
	if s.Requests == nil {
		return 0
	}
	return s.Requests()
}

func (s *session) can() providers.Capabilities { return s.Driver.Capabilities(s.provider) }

func (s *session) counts() bool { return s.can().KeepsCount }

func (s *session) inventory(group providers.Group) []string {
	return slices.Sorted(slices.Values(s.Inventory(group)))
}

func (s *session) must(what string, err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("%s: %v (kind %s)", what, err, providers.KindOf(err))
	}
}

// screen fails the case if err holds a secret, and returns err.
func (s *session) screen(err error) error {
	if err != nil {
		s.screenText("an error", err.Error())
	}
	return err
}

func (s *session) screenText(what, text string) {
	if strings.Contains(text, tokenMark) {
		s.t.Errorf("%s holds a node's token", what)
	}
	for i, secret := range s.Secrets {
		if secret != "" && strings.Contains(text, secret) {
			s.t.Errorf("%s holds Secrets[%d]", what, i)
		}
	}
}

// newKey returns a key of the greatest length that a worker may send.
func newKey() string {
	text := strings.ToLower(rand.Text())
	return text[:16] + "-" + text[16:23]
}

func newStep(have, count int) providers.GrowStep {
	return providers.GrowStep{Key: newKey(), Count: count, Total: have + count}
}

// eventually calls try until it succeeds or returns a backoff.Permanent, and otherwise returns its last error.
func (s *session) eventually(try func(context.Context) error) error {
	pace := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(2*time.Millisecond),
		backoff.WithMaxInterval(100*time.Millisecond),
		backoff.WithMaxElapsedTime(patience),
	)
	return backoff.Retry(func() error {
		ctx, cancel := context.WithTimeout(s.t.Context(), patience)
		defer cancel()
		return try(ctx)
	}, pace)
}

// resendable marks as final the errors after which a worker does not send the same step again.
func resendable(err error) error {
	switch providers.KindOf(err) {
	case "", providers.Unknown, providers.Throttled, providers.Busy:
		return err
	default:
		return backoff.Permanent(err)
	}
}

// sendGrow sends a step until it has a definite answer.
func (s *session) sendGrow(p providers.Provider, group providers.Group, step providers.GrowStep) (providers.GrowReceipt, error) {
	var receipt providers.GrowReceipt
	first := step
	err := s.eventually(func(ctx context.Context) (err error) {
		if step.Resend && !s.Driver.Capabilities(p).TakesKey {
			time.Sleep(s.Account.SettleTime)
		}
		receipt, err = p.Grow(ctx, group, step)
		step.Resend = step.Resend || providers.KindOf(err) == providers.Unknown
		return resendable(s.screen(err))
	})
	s.screenText("a receipt", fmt.Sprint(receipt))
	if err == nil && receipt.Ref != "" {
		s.mu.Lock()
		defer s.mu.Unlock()
		others := slices.DeleteFunc(s.following[group.Name], func(f providers.Followed) bool { return f.Step.Key == step.Key })
		s.following[group.Name] = append(others, providers.Followed{Step: first, Ref: receipt.Ref})
	}
	return receipt, err
}

// sendRemove sends a step until it has a definite answer, and further steps for nodes that were busy.
func (s *session) sendRemove(p providers.Provider, group providers.Group, step providers.RemoveStep) error {
	return s.eventually(func(ctx context.Context) error {
		receipt, err := p.Remove(ctx, group, step)
		if s.screen(err) != nil || len(receipt.Refused) == 0 {
			return resendable(err)
		}
		for id, refusal := range receipt.Refused {
			if !slices.Contains(step.IDs, id) || refusal == nil {
				return backoff.Permanent(fmt.Errorf("node %s is refused without an error, or is not among %v", id, step.IDs))
			}
			err = resendable(fmt.Errorf("node %s was refused: %w", id, s.screen(refusal)))
			if _, final := errors.AsType[*backoff.PermanentError](err); final {
				return err
			}
		}
		step = providers.RemoveStep{Key: newKey(), IDs: slices.Sorted(maps.Keys(receipt.Refused))}
		return err
	})
}

func (s *session) remove(group providers.Group, ids ...string) {
	s.t.Helper()
	s.must("Remove", s.sendRemove(s.provider, group, providers.RemoveStep{Key: newKey(), IDs: ids}))
}

func (s *session) withdraw(group providers.Group, total int) {
	s.t.Helper()
	step := providers.WithdrawStep{Key: newKey(), Total: total}
	s.must("Withdraw", s.eventually(func(ctx context.Context) error {
		return resendable(s.screen(s.provider.(providers.Withdrawer).Withdraw(ctx, group, step)))
	}))
}

// observe lists a group once, and checks what must hold of every list.
func (s *session) observe(ctx context.Context, p providers.Provider, group providers.Group) (providers.Observation, error) {
	s.mu.Lock()
	following := slices.Clone(s.following[group.Name])
	s.mu.Unlock()
	seen, err := p.Observe(ctx, group, following)
	if s.screen(err) != nil {
		return seen, resendable(err)
	}
	s.screenText("an observation", fmt.Sprint(seen))
	states := []providers.State{providers.Pending, providers.Ready, providers.Stopped, providers.Failed, providers.Removing}
	listed := map[string]bool{}
	for _, node := range seen.Nodes {
		if node.ID == "" || listed[node.ID] || !slices.Contains(states, node.State) {
			return seen, backoff.Permanent(fmt.Errorf("a node has no id, is listed twice or has no known state: %+v", node))
		}
		listed[node.ID] = true
	}
	for _, ending := range seen.Ended {
		if !slices.ContainsFunc(following, func(f providers.Followed) bool { return f.Step.Key == ending.Key }) {
			return seen, backoff.Permanent(fmt.Errorf("step %q has ended, but was not followed", ending.Key))
		}
	}
	if seen.Undelivered < 0 || seen.Undelivered > 0 && !s.counts() {
		return seen, backoff.Permanent(fmt.Errorf("%d undelivered: it cannot be negative, and needs KeepsCount and a Withdrawer", seen.Undelivered))
	}
	return seen, nil
}

// settle waits until back end and provider agree on size ready nodes, then again after SettleTime, in which a
// machine too many or too few would show. It returns the nodes in order of id.
func (s *session) settle(group providers.Group, size int) []providers.Node {
	s.t.Helper()
	var seen providers.Observation
	agree := func(ctx context.Context) (err error) {
		if seen, err = s.observe(ctx, s.provider, group); err != nil {
			return err
		}
		truth := s.inventory(group)
		unready := slices.IndexFunc(seen.Nodes, func(n providers.Node) bool { return n.State != providers.Ready })
		switch {
		case len(truth) != size:
			return fmt.Errorf("the back end has %d machines, want %d: %v", len(truth), size, truth)
		case !slices.Equal(ids(seen.Nodes), truth):
			return fmt.Errorf("the provider lists %v, the back end has %v", ids(seen.Nodes), truth)
		case unready >= 0:
			return fmt.Errorf("node %s is still %s", seen.Nodes[unready].ID, seen.Nodes[unready].State)
		case seen.Undelivered != 0:
			return fmt.Errorf("%d nodes are still undelivered", seen.Undelivered)
		}
		return nil
	}
	s.must("group "+group.Name, s.eventually(agree))
	first := ids(seen.Nodes)
	s.mu.Lock()
	delete(s.following, group.Name)
	s.mu.Unlock()
	time.Sleep(s.Account.SettleTime)
	s.must("group "+group.Name, s.eventually(agree))
	if now := ids(seen.Nodes); !slices.Equal(now, first) {
		s.t.Fatalf("group %s changed by itself from %v to %v", group.Name, first, now)
	}
	return slices.SortedFunc(slices.Values(seen.Nodes), func(a, b providers.Node) int { return strings.Compare(a.ID, b.ID) })
}

// expect settles on exactly these nodes.
func (s *session) expect(group providers.Group, want []string) {
	s.t.Helper()
	if got := ids(s.settle(group, len(want))); !slices.Equal(got, want) {
		s.t.Fatalf("group %s has the wrong nodes: %v, want %v", group.Name, got, want)
	}
}

// grow adds count nodes to a settled group, checks the receipt, and returns all of the group's ids.
func (s *session) grow(group providers.Group, count int) []string {
	s.t.Helper()
	before := s.inventory(group)
	step := newStep(len(before), count)
	receipt, err := s.sendGrow(s.provider, group, step)
	s.must("Grow", err)
	nodes := s.settle(group, step.Total)
	added := without(ids(nodes), before)
	if len(added) != count {
		s.t.Fatalf("growing %v by %d left %v", before, count, ids(nodes))
	}
	s.checkReceipt(receipt, added)
	for _, node := range slices.Concat(nodes, receipt.Nodes) {
		if (node.Step != "" || s.can().NamesMachines) && (node.Step == step.Key) != slices.Contains(added, node.ID) {
			s.t.Fatalf("node %s names step %q, but step %s made %v", node.ID, node.Step, step.Key, added)
		}
	}
	return ids(nodes)
}

func (s *session) checkReceipt(receipt providers.GrowReceipt, made []string) {
	s.t.Helper()
	named := ids(receipt.Nodes)
	comeLater := !s.can().NamesMachines && (s.counts() || receipt.Ref != "")
	if len(without(named, made)) > 0 || !comeLater && !slices.Equal(named, made) {
		s.t.Fatalf("the receipt names %v, but the step made %v", named, made)
	}
}

// together runs the calls at once, and fails the case if any fails.
func (s *session) together(calls ...func() error) {
	s.t.Helper()
	errs := make([]error, len(calls))
	var running sync.WaitGroup
	for i, call := range calls {
		running.Go(func() { errs[i] = call() })
	}
	running.Wait()
	s.must("concurrent calls", errors.Join(errs...))
}

func ids(nodes []providers.Node) []string {
	list := make([]string, len(nodes))
	for i, node := range nodes {
		list[i] = node.ID
	}
	slices.Sort(list)
	return list
}

func without(list, drop []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(id string) bool { return slices.Contains(drop, id) })
}
