package local

import (
	"bufio"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/providers"
)

const (
	racerDir   = "LOCAL_TEST_RACER_DIR"
	racerSeed  = "LOCAL_TEST_RACER_SEED"
	raceSteps  = 24
	raceCount  = 3
	raceStock  = 50
	raceFailed = 3
)

var raceSpec = spec{
	Stock:       new(raceStock),
	FailCreates: raceFailed,
	Start:       inDir + `echo "$SCALER_NODE_ID" >>starts`,
	Stop:        inDir + `echo "$SCALER_NODE_ID" >>stops`,
}

func TestMain(m *testing.M) {
	if dir := os.Getenv(racerDir); dir != "" {
		if err := race(dir, os.Getenv(racerSeed)); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		os.Exit(0)
	}
	os.Exit(m.Run())
}

func raceStep(i int) providers.GrowStep {
	return providers.GrowStep{Key: fmt.Sprint("s", i), Count: raceCount}
}

// race sends every step in an order of its own. Once the file "shrink" exists, it also removes what it is given.
func race(dir, seed string) error {
	p, err := Driver().Open(accountAt(dir))
	if err != nil {
		return err
	}
	var source [32]byte
	copy(source[:], seed)
	ctx, group := context.Background(), groupOf("web", raceSpec)
	shrink, _ := exists(dir + "/shrink")
	fmt.Println("racing")
	for _, i := range rand.New(rand.NewChaCha8(source)).Perm(raceSteps) {
		receipt, err := p.Grow(ctx, group, raceStep(i))
		if kind := providers.KindOf(err); err != nil && kind != providers.Transient && kind != providers.OutOfStock {
			return err
		}
		if !shrink {
			continue
		}
		for _, node := range receipt.Nodes {
			removed, err := p.Remove(ctx, group, providers.RemoveStep{Key: "remove", IDs: []string{node.ID}})
			if err != nil || len(removed.Refused) > 0 {
				return fmt.Errorf("remove: %v, %w", removed.Refused, err)
			}
		}
	}
	return nil
}

func (r *rig) racer(seed uint64) *exec.Cmd {
	cmd := exec.CommandContext(r.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), racerDir+"="+r.dir, fmt.Sprint(racerSeed, "=", seed), "GORACE=atexit_sleep_ms=0")
	cmd.Stderr = os.Stderr
	out, err := cmd.StdoutPipe()
	must(r, err)
	must(r, cmd.Start())
	r.Cleanup(func() { _ = cmd.Wait() })
	_, err = bufio.NewReader(out).ReadString('\n')
	must(r, err)
	return cmd
}

// storm kills and freezes racers at random moments, lets three more finish past the frozen ones, and wakes those.
func (r *rig) storm(random *rand.Rand) {
	var frozen []*exec.Cmd
	for i := range 12 {
		cmd := r.racer(random.Uint64())
		time.Sleep(time.Duration(random.IntN(15_000)) * time.Microsecond)
		if i%3 == 0 {
			must(r, cmd.Process.Signal(syscall.SIGSTOP))
			frozen = append(frozen, cmd)
		} else {
			must(r, cmd.Process.Kill())
		}
		if size := len(r.nodes()); size > raceStock {
			r.Fatalf("%d nodes from a stock of %d", size, raceStock)
		}
	}
	for _, cmd := range []*exec.Cmd{r.racer(random.Uint64()), r.racer(random.Uint64()), r.racer(random.Uint64())} {
		must(r, cmd.Wait())
	}
	before := inventory(r, r.dir, "web")
	for _, cmd := range frozen {
		must(r, cmd.Process.Signal(syscall.SIGCONT))
	}
	for _, cmd := range frozen {
		must(r, cmd.Wait())
	}
	r.wantFiles(before...)
}

func TestProcessesKilledAndFrozen(t *testing.T) {
	t.Parallel()
	r, random := newRig(t, raceSpec), rand.New(rand.NewPCG(1, 2))
	r.storm(random)
	r.await(providers.Ready)

	var made []string
	failed := 0
	for i := range raceSteps {
		receipt, err := r.p.Grow(t.Context(), r.group, raceStep(i))
		if providers.KindOf(err) == providers.Transient {
			failed++
		}
		for _, node := range receipt.Nodes {
			made = append(made, node.ID)
		}
	}
	slices.Sort(made)
	if len(made) != raceStock || failed != raceFailed {
		t.Fatalf("%d nodes and %d failed steps, want %d and %d", len(made), failed, raceStock, raceFailed)
	}
	r.wantFiles(made...)

	r.write("shrink", "")
	r.storm(random)
	r.wantFiles()
	r.wantLines("starts", made...)
	r.wantLines("stops", made...)
}
