package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/scaler/scaler/internal/broker/embedded"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
)

const (
	fleet = 5000
	// interval is what the default timeout makes of it.
	interval = 30 * time.Second
	spacing  = interval / fleet
)

// Like the agent's curl, this connects anew for each call.
var agents = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

func (b *bench) checkIn(ctx context.Context) error {
	if runtime.GOOS != "linux" {
		fmt.Println("  not measured: it reads the CPU time of processes from Linux's /proc")
		return nil
	}
	s := b.servers[0]
	bare, err := on(ctx, s, func(r *rig) (float64, error) { return r.bareCheckIns(ctx) })()
	if err != nil {
		return err
	}
	fmt.Printf("  %s  a bare HTTP server takes %.1f%% of a core for as many calls\n", s, bare)
	for _, kind := range []struct {
		name   string
		spares int
	}{{"held nodes", 0}, {"spares", fleet}} {
		_, err := on(ctx, s, func(r *rig) (float64, error) {
			saves, shares, err := b.checkIns(ctx, r, kind.spares)
			if err == nil {
				fmt.Printf("  %s  5,000 %s, record saves in %s: %s\n", s, kind.name, interval, goal{0, 0}.judge(float64(saves)))
				fmt.Printf("  %s  %% of a core, worker %.1f and gateway %.1f: %s\n", s, shares[0], shares[1], goal{10, 10}.judge(shares[0]+shares[1]))
			}
			return 0, err
		})()
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) bareCheckIns(ctx context.Context) (float64, error) {
	address, err := freeAddress()
	if err != nil {
		return 0, err
	}
	server, err := r.launchSelf("-bare", address)
	if err != nil {
		return 0, err
	}
	if err := proctest.Until(ctx, func() bool { return checkIn(ctx, address, "none") == nil }); err != nil {
		return 0, err
	}
	shares, err := pace(ctx, address, make([]string, fleet/5), server)
	return shares[0], err
}

// checkIns fills a group with spares, or else with held nodes, and has each node check in once more when all are
// ready. It returns the saves of that round, and the worker's and the gateway's shares of a core.
func (b *bench) checkIns(ctx context.Context, r *rig, spares int) (saves int, shares []float64, err error) {
	address, err := freeAddress()
	if err != nil {
		return 0, nil, err
	}
	saved, err := r.conn.SubscribeSync(r.store.Subject(store.Groups, groupName(0)))
	if err != nil {
		return 0, nil, err
	}
	if err := errors.Join(saved.SetPendingLimits(-1, -1), r.conn.Flush()); err != nil {
		return 0, nil, err
	}
	worker, err := r.launchSelf("-work", r.url, "-config", configWith(fmt.Sprintf(`reuse: never, spares: %d, checkIn: {url: "http://%s"}`, spares, address)))
	if err != nil {
		return 0, nil, err
	}
	gateway, err := proctest.Launch(proctest.Command{Path: filepath.Join(b.bin, "scaler-publisher"), Args: []string{"serve", "--listen", address, "--nats-url", r.url}})
	if err != nil {
		return 0, nil, err
	}
	r.onClose(gateway.Kill)
	tokens, err := r.boot(ctx, address, fleet-spares)
	if err != nil {
		return 0, nil, fmt.Errorf("fill the group: %w; the gateway said: %s", err, gateway.Stderr())
	}

	before, _, err := saved.Pending()
	if err != nil || before == 0 {
		return 0, nil, errors.Join(err, errors.New("no save was seen while the group was filled"))
	}
	if shares, err = pace(ctx, address, tokens, worker, gateway.PID()); err != nil {
		return 0, nil, err
	}
	after, _, err := saved.Pending()
	return after - before, shares, err
}

// boot asks for the held nodes, makes each node's first call, and returns the tokens once the group is at rest.
func (r *rig) boot(ctx context.Context, gateway string, held int) (tokens []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	// A group takes 2,000 claims at most, so the base holds the rest.
	requests := min(held, 2000)
	err = r.publish(ctx, requests, func(n int) *nats.Msg {
		if n == 0 {
			return request(groupName(0), 0, held-requests+1)
		}
		return claimRequest(groupName(0), n, "claim", n)
	})
	if err != nil {
		return nil, err
	}
	err = proctest.Until(ctx, func() bool {
		if reply, err := r.conn.RequestWithContext(ctx, tokensSubject, nil); err == nil {
			tokens = strings.Fields(string(reply.Data))
		}
		return len(tokens) == fleet
	})
	if err != nil {
		return nil, err
	}
	var calls errgroup.Group
	calls.SetLimit(64)
	for _, token := range tokens {
		calls.Go(func() error { return proctest.Until(ctx, func() bool { return checkIn(ctx, gateway, token) == nil }) })
	}
	if err := calls.Wait(); err != nil {
		return nil, err
	}
	_, err = r.awaitStatus(ctx, func(s events.Status) bool {
		return s.Ready == fleet && len(s.Open) == 0 && s.Spares.Ready == fleet-held
	})
	// The last save is the one that drops the lines which the history stream has taken.
	cleared := proctest.Until(ctx, func() bool {
		record, err := status.Fetch(ctx, r.store, groupName(0), nil, status.History)
		return err == nil && len(record.Rows(status.History)) == 0
	})
	return tokens, errors.Join(err, cleared, r.expectNoFailure(ctx), r.quiet(ctx))
}

// pace makes one call with each token at the fleet's rate, and returns the percentage of a core that each process took.
func pace(ctx context.Context, address string, tokens []string, pids ...int) ([]float64, error) {
	before, err := cpuSeconds(pids)
	if err != nil {
		return before, err
	}
	var calls errgroup.Group
	began := time.Now()
	for i, token := range tokens {
		if time.Sleep(time.Until(began.Add(time.Duration(i+1) * spacing))); ctx.Err() == nil {
			calls.Go(func() error { return checkIn(ctx, address, token) })
		}
	}
	refused := calls.Wait()
	shares, err := cpuSeconds(pids)
	for i := range shares {
		shares[i] = 100 * (shares[i] - before[i]) / time.Since(began).Seconds()
	}
	return shares, errors.Join(refused, err, ctx.Err())
}

func checkIn(ctx context.Context, address, token string) error {
	call, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+"/v1/node/check-in", nil)
	if err != nil {
		return err
	}
	call.Header.Set("Authorization", "Bearer "+token)
	answer, err := agents.Do(call)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	if answer.StatusCode != http.StatusOK {
		return fmt.Errorf("a check-in got %s: %s", answer.Status, body)
	}
	return err
}

// cpuSeconds is the user and system time of each process so far.
func cpuSeconds(pids []int) ([]float64, error) {
	const utime, ticksPerSecond = 11, 100
	seconds := make([]float64, len(pids))
	for i, pid := range pids {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if err != nil {
			return seconds, err
		}
		// The fields are counted from the end of the program's name, which may have spaces.
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		for _, field := range fields[utime : utime+2] {
			ticks, err := strconv.ParseFloat(field, 64)
			if err != nil {
				return seconds, err
			}
			seconds[i] += ticks / ticksPerSecond
		}
	}
	return seconds, nil
}

func freeAddress() (string, error) {
	port, err := embedded.FreePort()
	return fmt.Sprint("127.0.0.1:", port), err
}
