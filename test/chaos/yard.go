package main

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"maps"
	mathrand "math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// machine is what a cloud and an agent have seen of one machine.
type machine struct {
	// It was made after Born, and deleted before Gone, if that is set.
	Born, Gone time.Time
	// Calls has the start of each check-in that its agent tried, whatever came of that.
	Calls []time.Time
	// Done is when it first tried to say so.
	Done time.Time
	// Warned is when the cloud said that it would take the machine back.
	Warned time.Time
	// Claims has when it was first told of each, as source/name.
	Claims map[string]time.Time
	// Misdelivered is the machine whose secret it was given, if that is another.
	Misdelivered string

	hangs bool
	// powerOff is nil until its agent has started.
	powerOff func()
}

// yard is the machines of a single-use group, and the teams' responders.
type yard struct {
	cloud          simkit.Cloud
	group, gateway string
	http           *http.Client

	mu       sync.Mutex
	luck     *mathrand.Rand
	machines map[string]*machine
	// secrets says whose each is.
	secrets map[string]string
	// history is as it was when the yard last looked.
	history simkit.History
	looked  time.Time
	healed  bool
}

// newYard takes a time before which the group had no machine.
func newYard(cloud simkit.Cloud, group, gateway string, born time.Time, random *mathrand.Rand) *yard {
	return &yard{
		cloud: cloud, group: group, gateway: gateway, luck: random, http: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 2 * jobsMax}},
		machines: map[string]*machine{}, secrets: map[string]string{}, looked: born,
	}
}

func (y *yard) checksIn() bool {
	_, carries := y.cloud.(simkit.Carrier)
	return carries
}

// live follows the cloud, runs an agent on each machine that can have one, and answers for secrets, until ctx ends.
func (y *yard) live(ctx context.Context, conn *nats.Conn) error {
	teams, err := client.New(conn, client.Options{})
	if err != nil {
		return err
	}
	var running crew
	for _, source := range []string{team, urgentTeam} {
		running.start(func() error { return teams.ServeBootstrap(ctx, y.group, source, y.makeSecret) })
	}
	for ; ctx.Err() == nil; pause(ctx, 50*time.Millisecond) {
		if y.look(); y.checksIn() {
			y.boot(ctx, &running.running)
		}
	}
	return running.wait()
}

// look notes the machines that have come and gone, and returns a time that is later than all their ends.
func (y *yard) look() time.Time {
	y.mu.Lock()
	defer y.mu.Unlock()
	began, history := time.Now(), y.cloud.History(y.group)
	for _, id := range history.Made[len(y.history.Made):] {
		y.machines[id] = &machine{Born: y.looked, Claims: map[string]time.Time{}}
		if carrier, carries := y.cloud.(simkit.Carrier); carries {
			_, secret, _ := strings.Cut(simkit.CheckInOf(carrier, id).Token, ".")
			y.secrets[secret] = "the token of " + id
		}
	}
	for _, id := range history.Deleted[len(y.history.Deleted):] {
		m := y.machines[id]
		if m.Gone = time.Now(); m.powerOff != nil {
			m.powerOff()
		}
	}
	y.history, y.looked = history, began
	return time.Now()
}

// boot starts the new machines' agents. Some hang early.
func (y *yard) boot(ctx context.Context, running *sync.WaitGroup) {
	y.mu.Lock()
	defer y.mu.Unlock()
	for id, m := range y.machines {
		if m.powerOff != nil || !m.Gone.IsZero() {
			continue
		}
		life := claimTTL
		if y.doom(m) {
			life = max(between(y.luck, -3*time.Second, 3*time.Second), 0) // Half of them never call.
		}
		a := agent{yard: y, id: id, machine: m, token: simkit.CheckInOf(y.cloud.(simkit.Carrier), id).Token, work: between(y.luck, 0, 3*time.Second)}
		alive, powerOff := context.WithTimeout(ctx, life)
		m.powerOff = powerOff
		running.Go(func() { a.checkIn(alive) })
		running.Go(func() { a.runJob(alive) })
	}
}

// doom draws whether a machine hangs. So few do at once that the brake cannot stay on for good. The caller has the lock.
func (y *yard) doom(m *machine) bool {
	m.hangs = m.hangs || !y.healed && y.hanging() < maxUnhealthy && y.luck.IntN(10) == 0
	return m.hangs
}

func (y *yard) hanging() (count int) {
	for _, m := range y.machines {
		if m.hangs && m.Gone.IsZero() {
			count++
		}
	}
	return count
}

// interrupt has the cloud give notice of one of the machines, and reports whether there was one.
func (y *yard) interrupt(warn func(id string)) bool {
	y.look()
	y.mu.Lock()
	defer y.mu.Unlock()
	running := slices.DeleteFunc(slices.Clone(y.history.Made), func(id string) bool {
		return !y.machines[id].Gone.IsZero() || !y.machines[id].Warned.IsZero()
	})
	if len(running) > 0 {
		id := pick(y.luck, running)
		y.machines[id].Warned = time.Now()
		warn(id)
	}
	return len(running) > 0
}

// heal has no more machines hang.
func (y *yard) heal() {
	y.mu.Lock()
	defer y.mu.Unlock()
	y.healed = true
}

func (y *yard) allWell() bool {
	y.mu.Lock()
	defer y.mu.Unlock()
	return y.hanging() == 0
}

// parcel is bootstrap data: a secret, and whom it was made for.
type parcel struct {
	Secret string
	For    events.BootstrapRequest
}

func (y *yard) makeSecret(_ context.Context, request events.BootstrapRequest) ([]byte, error) {
	raw := make([]byte, secretLength/2)
	_, _ = rand.Read(raw)
	secret := hex.EncodeToString(raw)
	y.mu.Lock()
	defer y.mu.Unlock()
	y.secrets[secret] = "a bootstrap secret of " + request.Node.ID
	return json.Marshal(parcel{secret, request})
}

// survey is the evidence but for requests and results.
func (y *yard) survey() lifeEvidence {
	y.look()
	y.mu.Lock()
	defer y.mu.Unlock()
	e := lifeEvidence{
		evidence: evidence{Group: y.group, History: y.history},
		ChecksIn: y.checksIn(), At: y.looked, Machines: map[string]machine{}, Secrets: maps.Clone(y.secrets),
	}
	for _, id := range y.history.Made {
		m := *y.machines[id]
		m.Calls, m.Claims = slices.Clone(m.Calls), maps.Clone(m.Claims)
		if e.Machines[id] = m; m.Gone.IsZero() {
			e.Inventory = append(e.Inventory, id)
		}
	}
	return e
}
