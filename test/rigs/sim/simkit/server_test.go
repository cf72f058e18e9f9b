package simkit

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/providers"
)

// counter is an API whose one write is a POST. It reads each body twice.
type counter struct{ effects atomic.Int64 }

func (c *counter) Classify(r *http.Request) Operation {
	name, _ := io.ReadAll(r.Body)
	if r.Method == http.MethodPost {
		return Operation{Name: string(name), Kind: Create}
	}
	return Operation{Name: "list", Kind: FirstPage}
}

func (c *counter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPost {
		c.effects.Add(1)
	}
	_, _ = io.Copy(w, r.Body)
}

func (c *counter) WriteThrottled(w http.ResponseWriter, _ *http.Request, retryAfter time.Duration) {
	w.WriteHeader(http.StatusTooManyRequests)
	fmt.Fprint(w, retryAfter.Round(time.Hour))
}

func (c *counter) WriteServerError(w http.ResponseWriter, _ *http.Request, status int) {
	w.WriteHeader(status)
}

func start(t *testing.T) (*Server, *counter) {
	t.Helper()
	api := &counter{}
	server, err := Start(api)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server, api
}

// send returns the reply's status and body, or "broken".
func send(ctx context.Context, s *Server, method, body string) string {
	request, err := http.NewRequestWithContext(ctx, method, s.URL(), strings.NewReader(body))
	if err != nil {
		return err.Error()
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "broken"
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(response.Body)
	return fmt.Sprintf("%d %s", response.StatusCode, reply)
}

func TestEachMishapHasItsEffectAndReply(t *testing.T) {
	for mishap, want := range map[Mishap]struct {
		whenReached, inTheEnd int64
		reply                 string
	}{
		Fail: {0, 0, "500 "}, FailAfter: {1, 1, "500 "}, Throttle: {0, 0, "429 0s"}, LoseReply: {1, 1, "broken"},
		Garbage: {1, 1, `200 {"<cut short`}, Hang: {0, 0, "broken"}, HoldBefore: {0, 1, "200 make"}, HoldAfter: {1, 1, "200 make"},
	} {
		t.Run(string(mishap), func(t *testing.T) {
			server, api := start(t)
			fault := server.Inject(Fault{On: Write, Do: mishap})
			reply := make(chan string)
			go func() { reply <- send(t.Context(), server, http.MethodPost, "make") }()
			<-fault.Reached()
			whenReached := api.effects.Load()
			fault.Release()
			if got := <-reply; got != want.reply || whenReached != want.whenReached || api.effects.Load() != want.inTheEnd {
				t.Errorf("reply %q with %d and then %d effects, want %+v", got, whenReached, api.effects.Load(), want)
			}
		})
	}
}

func TestALateCallLandsAfterItsSenderHasGivenUp(t *testing.T) {
	server, api := start(t)
	fault := server.Inject(Fault{Do: Late, Mentions: "gpu"})
	other, struck := send(t.Context(), server, http.MethodPost, "make ci"), send(t.Context(), server, http.MethodPost, "make gpu")
	if other != "200 make ci" || struck != "broken" || api.effects.Load() != 1 {
		t.Errorf("replies %q and %q, with %d effects", other, struck, api.effects.Load())
	}
	landed := make(chan Moment, 2)
	server.SetHook(func(_ Call, moment Moment) { landed <- moment })
	fault.Release()
	if _, last := <-landed, <-landed; last != AfterEffect || api.effects.Load() != 2 {
		t.Errorf("%d effects after the release", api.effects.Load())
	}
}

func TestAFaultStrikesOnlyItsTurns(t *testing.T) {
	server, _ := start(t)
	server.Inject(Fault{On: Create, Name: "make", Skip: 1, Every: 2, Count: 2, Do: Fail, Status: 503})
	var statuses []int
	for range 6 {
		send(t.Context(), server, http.MethodGet, "")
		send(t.Context(), server, http.MethodPost, "other")
		send(t.Context(), server, http.MethodPost, "make")
	}
	for _, call := range server.Calls() {
		if call.Name == "make" || call.Status != http.StatusOK {
			statuses = append(statuses, call.Status)
		}
	}
	if want := []int{200, 503, 200, 503, 200, 200}; !slices.Equal(statuses, want) || Count(server.Calls(), Write) != 12 {
		t.Errorf("statuses %v, want %v, in %v", statuses, want, server.Calls())
	}
}

func TestALostReplyIsNotHiddenByTheClientsOwnRepeat(t *testing.T) {
	server, _ := start(t)
	send(t.Context(), server, http.MethodGet, "")
	server.Inject(Fault{Do: LoseReply})
	if got := send(t.Context(), server, http.MethodGet, ""); got != "broken" || len(server.Calls()) != 2 {
		t.Errorf("reply %q after %d calls", got, len(server.Calls()))
	}
}

func TestAHeldRequestLandsAfterItsClientHasGone(t *testing.T) {
	server, api := start(t)
	effects := make(chan int64, 2)
	server.SetHook(func(Call, Moment) { effects <- api.effects.Load() })
	fault := server.Inject(Fault{Do: HoldBefore})
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-fault.Reached(); cancel() }()
	send(ctx, server, http.MethodPost, "make")
	fault.Release()
	if before, after := <-effects, <-effects; before != 0 || after != 1 {
		t.Errorf("the hook saw %d and %d effects, want 0 and 1", before, after)
	}
}

func TestRequestsPastTheBurstAreRefusedWithAHint(t *testing.T) {
	server, api := start(t)
	server.SetRateLimit(providers.RateLimit{PerSecond: 1.0 / 3600, Burst: 2})
	for _, want := range []string{"200 make", "200 make", "429 1h0m0s"} {
		if got := send(t.Context(), server, http.MethodPost, "make"); got != want {
			t.Errorf("reply %q, want %q", got, want)
		}
	}
	if api.effects.Load() != 2 || !server.Calls()[2].Throttled {
		t.Errorf("%d effects of %v", api.effects.Load(), server.Calls())
	}
}

func TestCloseDeletesTheSecretFiles(t *testing.T) {
	server, _ := start(t)
	path, err := server.SecretFile("token", "dummy")
	if err != nil {
		t.Fatal(err)
	}
	server.Close()
	if _, err := os.Stat(path); !os.IsNotExist(err) {
		t.Errorf("%s is still there: %v", path, err)
	}
}
