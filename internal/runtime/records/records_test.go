package records_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/runtime/records"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/storetest"
	"github.com/scaler/scaler/test/rigs/turntest"
)

// metered is the real store, with small messages. It counts what is sent, and can fail some writes.
type metered struct {
	*store.Store
	sent   int
	flaky  *rand.Rand
	writes int
	// discards counts the purges, which take effect in the background.
	discards int
}

func (m *metered) Discard(kind store.Kind, names string, before uint64) {
	m.discards++
	m.Store.Discard(kind, names, before)
}

func (m *metered) PartSize() int { return 32 << 10 }

func (m *metered) send(data []byte) error {
	if m.sent += len(data); m.flaky != nil && m.flaky.IntN(4) == 0 {
		return errors.New("the stream is full")
	}
	return nil
}

func (m *metered) Put(ctx context.Context, kind store.Kind, name string, data []byte, ttl time.Duration) (store.Revision, error) {
	if err := m.send(data); err != nil {
		return store.Revision{}, err
	}
	return m.Store.Put(ctx, kind, name, data, ttl)
}

func (m *metered) Swap(ctx context.Context, kind store.Kind, name string, expected store.Revision, data []byte, ttl time.Duration) (store.Revision, error) {
	if err := m.send(data); err != nil {
		return expected, err
	}
	return m.Store.Swap(ctx, kind, name, expected, data, ttl)
}

// site is one group's record, whose books a test changes by hand.
type site struct {
	*testing.T
	*metered
	*books.Books
	record *records.Record
	made   int
}

func newSite(t *testing.T, claims int) *site {
	_, nats := storetest.Start(t)
	s := &site{T: t, metered: &metered{Store: nats}}
	s.reopen()
	s.Fleet.OpenEpoch("", "")
	s.Seen = true
	for range claims {
		s.claim()
	}
	s.save()
	return s
}

func (s *site) open() *records.Record {
	record, err := records.Shelf{Store: s.metered, NewID: func() string { s.writes++; return fmt.Sprint("p", s.writes) }}.Open(s.Context(), "g")
	storetest.Must(s.T, err)
	return record
}

func (s *site) reopen() {
	s.record = s.open()
	s.Books = s.record.Books()
	*s.Turn = *turntest.New()
	s.Settings.Account = "a"
}

func (s *site) save() {
	s.Fleet.Rest()
	for {
		if _, err := s.record.Save(s.Context(), false); err == nil || s.flaky == nil {
			storetest.Must(s.T, err)
			return
		}
	}
}

func (s *site) claim() {
	s.made++
	claim := s.Demand.Add(&demand.Claim{Serial: s.Answers.NextSerial(), Source: "ci", Name: fmt.Sprint("job", s.made), Count: 1, Granted: 1, Terms: demand.Terms{ExpiresAt: s.Now}})
	s.Fleet.Give(s.Fleet.Enter(providers.Node{ID: fmt.Sprint("n", s.made), State: providers.Ready}), claim.Holder())
}

func (s *site) release(claim *demand.Claim) {
	s.Demand.Drop(claim)
	s.Fleet.Forget(slices.Clone(s.Fleet.HeldBy(claim.Holder())))
}

// churn takes, renews and releases claims at random, and saves after each.
func (s *site) churn(random *rand.Rand, rounds int) {
	some := func() *demand.Claim { return s.Demand.Claims()[random.IntN(len(s.Demand.Claims()))] }
	for range rounds {
		s.claim()
		s.save()
		s.Demand.Renew(some(), demand.Terms{ExpiresAt: s.Now.Add(time.Duration(random.IntN(1000)) * time.Second)})
		s.save()
		s.release(some())
		s.save()
	}
}

func (s *site) expectStatus() {
	s.Helper()
	got, err := status.NewReader(s.Store).Status(s.Context(), "g")
	storetest.Must(s.T, err)
	var want []events.ClaimStatus
	for _, c := range s.Demand.Claims() {
		want = append(want, events.ClaimStatus{Name: c.Name, Source: "ci", Count: 1, Granted: 1, ExpiresAt: c.ExpiresAt, Nodes: []string{s.Fleet.HeldBy(c.Holder())[0].ID}})
	}
	if len(got.Nodes) != len(want) || !slices.EqualFunc(got.Claims, want, func(a, b events.ClaimStatus) bool { return reflect.DeepEqual(a, b) }) {
		s.Fatalf("status has %d nodes and the claims\n%v\nwant\n%v", len(got.Nodes), got.Claims, want)
	}
}

func (s *site) pagesNamed() (parts int) {
	fetched, err := status.Fetch(s.Context(), s.Store, "g", nil)
	storetest.Must(s.T, err)
	for _, table := range fetched.Tables {
		for _, page := range table.Pages {
			parts += page.Parts
		}
	}
	return parts
}

func TestStatusFollowsTheBooksThroughFailedSavesAndReloads(t *testing.T) {
	t.Parallel()
	s, random := newSite(t, 200), rand.New(rand.NewPCG(1, 1))
	s.flaky = random
	for range 10 {
		s.churn(random, 20)
		s.expectStatus()
		s.reopen()
	}
	storetest.Eventually(t, "the pages that nothing names to go", func() bool {
		stored, err := s.Names(t.Context(), store.Pages+".g.*.*")
		return err == nil && len(stored) == s.pagesNamed()
	})

	for len(s.Demand.Claims()) > 0 {
		s.release(s.Demand.Claims()[0])
	}
	s.save()
	if s.expectStatus(); s.pagesNamed() > 0 {
		t.Errorf("an empty group has %d parts of pages", s.pagesNamed())
	}
}

func TestASaveSendsWhatHasChangedHoweverLargeTheGroup(t *testing.T) {
	t.Parallel()
	cost := func(claims int) int {
		s := newSite(t, claims)
		s.sent = 0
		s.churn(rand.New(rand.NewPCG(1, 1)), 200)
		return s.sent
	}
	if small, large := cost(10), cost(settings.MaxClaims); large > 2*small {
		t.Errorf("600 changes send %d bytes with 10 claims, and %d with %d", small, large, settings.MaxClaims)
	}
}

func TestTheLoserOfASwapLeavesTheWinnersPagesAlone(t *testing.T) {
	t.Parallel()
	s := newSite(t, 100)
	loser := s.open()
	s.churn(rand.New(rand.NewPCG(1, 1)), 1)
	loser.Books().Demand.Clear()
	loser.Books().Fleet.Clear()
	if _, err := loser.Save(t.Context(), false); !errors.Is(err, store.ErrLost) {
		t.Fatalf("a stale save ends with %v", err)
	}
	s.expectStatus()
}

func strayWithPages(t *testing.T) *site {
	_, nats := storetest.Start(t)
	s := &site{T: t, metered: &metered{Store: nats}}
	s.saveStrayWithPages()
	return s
}

// saveStrayWithPages saves a group that was never served, with enough results on their way out for a page.
func (s *site) saveStrayWithPages() {
	s.record = s.open()
	s.Books = s.record.Books()
	s.Answers.Outbox = manyResults()
	if s.save(); s.pagesNamed() == 0 {
		s.Fatal("the stray has no page")
	}
}

func manyResults() (outbox []*answers.Outgoing) {
	for i := range 100 {
		outbox = append(outbox, &answers.Outgoing{Key: events.NewKey("g", "ci", fmt.Sprint(i))})
	}
	return outbox
}

func TestAStrayLeavesNothingOnceItsResultsAreStored(t *testing.T) {
	t.Parallel()
	s := strayWithPages(t)
	s.Answers.Outbox = nil
	s.save()
	storetest.Eventually(t, "the record and its pages to go", func() bool {
		stored, err := s.Names(t.Context(), store.Pages+".g.*.*")
		return err == nil && len(stored) == 0 && !s.open().Exists()
	})
}

func TestAStrayLeavesItsPagesToAWorkerThatHasBegunToServeIt(t *testing.T) {
	t.Parallel()
	s := strayWithPages(t)
	served := s.open()
	*served.Books().Turn = *turntest.New()
	_, err := served.Save(t.Context(), false)
	storetest.Must(t, err)

	s.Answers.Outbox = nil
	if _, err := s.record.Save(t.Context(), false); !errors.Is(err, store.ErrLost) {
		t.Errorf("a stale save ends with %v", err)
	}
	if s.discards > 0 || len(s.open().Books().Answers.Outbox) != 100 {
		t.Error("pages that the record names were deleted")
	}
}

func TestAMissingPageIsDamageAndNoSmallerGroup(t *testing.T) {
	t.Parallel()
	s := newSite(t, 100)
	s.Discard(store.Pages, "g.nodes.>", 0)
	storetest.Eventually(t, "the record to be refused", func() bool {
		_, err := records.Shelf{Store: s.Store}.Open(t.Context(), "g")
		return errors.Is(err, status.ErrDamaged)
	})
}

func TestAStraysFirstSaveThatLandsLateBringsNoAnsweredRequestBack(t *testing.T) {
	t.Parallel()
	_, nats := storetest.Start(t)
	s := &site{T: t, metered: &metered{Store: nats}}
	late, prompt, stored := s.open(), s.open(), time.Unix(1e9, 0).UTC()
	prompt.Books().Answers.Cursor = answers.Cursor{Sequence: 2, Time: stored}
	_, err := prompt.Save(t.Context(), false)
	storetest.Must(t, err)

	waiting := func(sequence uint64) *answers.Undecided {
		return &answers.Undecided{Ticket: answers.Ticket{Sequence: sequence, Stored: stored}}
	}
	a := late.Books().Answers
	a.Cursor, a.Outbox, a.Undecided = answers.Cursor{Sequence: 3, Time: stored}, []*answers.Outgoing{{}}, []*answers.Undecided{waiting(2), waiting(3)}
	_, err = late.Save(t.Context(), false)
	storetest.Must(t, err)

	if got := s.open().Books().Answers; len(got.Undecided) != 1 || got.Undecided[0].Sequence != 3 || got.Cursor != a.Cursor {
		t.Errorf("the record has %+v", got)
	}
}

// held is a store whose swaps wait for something else to happen first.
type held struct {
	*metered
	meanwhile func()
}

func (h held) Swap(ctx context.Context, kind store.Kind, name string, expected store.Revision, data []byte, ttl time.Duration) (store.Revision, error) {
	h.meanwhile()
	return h.metered.Swap(ctx, kind, name, expected, data, ttl)
}

func TestAStraysFirstSaveThatLandsLateStillHasItsPages(t *testing.T) {
	t.Parallel()
	_, nats := storetest.Start(t)
	s := &site{T: t, metered: &metered{Store: nats}}
	late, err := records.Shelf{NewID: func() string { return "late" }, Store: held{s.metered, func() {
		s.saveStrayWithPages()
		s.Answers.Outbox = nil
		s.save()
		storetest.Eventually(t, "the other worker's pages to go", func() bool {
			stored, err := s.Names(t.Context(), store.Pages+".g.*.*")
			return err == nil && !slices.ContainsFunc(stored, func(name string) bool { return !strings.Contains(name, "late") })
		})
	}}}.Open(t.Context(), "g")
	storetest.Must(t, err)
	late.Books().Answers.Outbox = manyResults()
	_, err = late.Save(t.Context(), false)
	storetest.Must(t, err)

	if got := len(s.open().Books().Answers.Outbox); got != 100 {
		t.Errorf("the record has %d results", got)
	}
}
