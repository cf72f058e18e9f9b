package telemetry

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/scaler/scaler/internal/base/stepkey"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/storetest"
)

func start(t testing.TB) (*Telemetry, *prometheus.Registry) {
	registry := prometheus.NewRegistry()
	telemetry, err := New(registry)
	storetest.Must(t, err)
	return telemetry, registry
}

// gauges maps a name and its label values, such as scaler_group_ready_nodes/web, to the value.
func gauges(t testing.TB, registry *prometheus.Registry) map[string]float64 {
	families, err := registry.Gather()
	storetest.Must(t, err)
	values := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.Metric {
			name := family.GetName()
			for _, label := range metric.Label {
				name += "/" + label.GetValue()
			}
			values[name] = metric.GetGauge().GetValue() + metric.GetCounter().GetValue()
		}
	}
	return values
}

func idleTurn() Turn {
	b := books.New("g")
	b.Now, b.Seen, b.Fleet.Epochs = time.Now(), true, []*fleet.Epoch{{Number: 1}}
	b.Settings = &settings.Settings{Max: 10}
	return Turn{Books: b, Configured: true, Agreed: true}
}

func TestAPoolIsInNoSumOfNodesOrOfResults(t *testing.T) {
	telemetry, registry := start(t)
	turn := idleTurn()
	turn.Settings.Members = []string{"spot"}
	turn.Demand.Fix(turn.Demand.Add(&demand.Claim{Serial: 1, Name: "job"}), 3)
	telemetry.Turned(t.Context(), "ci", turn)
	values := gauges(t, registry)
	if _, summed := values["scaler_group_target_nodes/ci"]; summed || values["scaler_pool_missing_nodes/ci"] != 3 {
		t.Errorf("the gauges are %v", values)
	}
	for _, id := range []string{"pool-" + stepkey.New("0123456789", 7, 1), "pool-party-2", "pool-resize-web-1"} {
		telemetry.Answered(&answers.Outgoing{Key: events.Key{ID: id}, Result: events.Result{Outcome: events.Failed, Reason: events.Quota}})
	}
	if got := gauges(t, registry)["scaler_results_total/failed/quota"]; got != 2 {
		t.Errorf("%g results were counted, want the senders' 2", got)
	}
}

func TestNoTurnBringsAForgottenGroupBack(t *testing.T) {
	telemetry, registry := start(t)
	for range 500 {
		ctx, cancel := context.WithCancel(t.Context())
		var racing sync.WaitGroup
		racing.Go(func() { telemetry.Turned(ctx, "web", idleTurn()) })
		racing.Go(func() { telemetry.Sampled(ctx, "web", Sample{Now: time.Now(), Configured: true}) })
		cancel()
		telemetry.Forget("web")
		racing.Wait()
		if gauges(t, registry)["scaler_groups"] != 0 {
			t.Fatal("the group is still reported")
		}
	}
}

func TestALateSampleDoesNotUndoATurn(t *testing.T) {
	telemetry, registry := start(t)
	long := time.Now().Add(-time.Hour)
	sample := Sample{Now: time.Now(), From: telemetry.Progress("web"), Configured: true, Unread: &Waiting{7, long}, StalledSince: long}
	telemetry.Turned(t.Context(), "web", idleTurn())
	telemetry.Sampled(t.Context(), "web", sample)
	if got := gauges(t, registry); got["scaler_group_backlog_requests/web"]+got["scaler_group_stalled_seconds/web"] != 0 {
		t.Errorf("a drained group shows %v", got)
	}
}

func TestAgesFollowTheClockOfNATS(t *testing.T) {
	telemetry, registry := start(t)
	turn := idleTurn()
	turn.Now = turn.Now.Add(24 * time.Hour)
	turn.Unread = Waiting{1, turn.Now.Add(-time.Hour)}
	telemetry.Turned(t.Context(), "web", turn)
	if age := gauges(t, registry)["scaler_group_backlog_age_seconds/web"]; age < 3500 || age > 3700 {
		t.Errorf("a request of an hour ago is %gs old", age)
	}
}

func TestAnIdleGroupCostsTwoSeries(t *testing.T) {
	telemetry, registry := start(t)
	before := len(gauges(t, registry))
	telemetry.Turned(t.Context(), "web", idleTurn())
	if added := len(gauges(t, registry)) - before; added != 2 {
		t.Errorf("it costs %d", added)
	}
}

func TestWhatHoldsUpReplacementIsShown(t *testing.T) {
	telemetry, registry := start(t)
	turn := idleTurn()
	turn.Braked, turn.NoGateway, turn.Steps.Boots.Failures = true, true, 4
	telemetry.Turned(t.Context(), "web", turn)
	if got := gauges(t, registry); got["scaler_group_braked/web"] != 1 || got["scaler_group_no_gateway/web"] != 1 || got["scaler_group_failed_boots/web"] != 4 {
		t.Error(got)
	}
}

func TestCallResultsAreBounded(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for want, got := range map[string]string{
		"ok":        callResult(ended, nil),
		"cancelled": callResult(ended, errors.New("gone")),
		"throttled": callResult(t.Context(), providers.Errorf(providers.Throttled, "429")),
		"unknown":   callResult(t.Context(), providers.Errorf("a provider's own kind", "odd")),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestFillReachesOneWhereNATSRefuses(t *testing.T) {
	const limit = 64 << 10
	for _, limited := range []string{"stream", "account"} {
		t.Run(limited, func(t *testing.T) {
			t.Parallel()
			broker, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true})
			storetest.Must(t, err)
			broker.Start()
			t.Cleanup(func() { broker.Shutdown(); broker.WaitForShutdown() })
			if !broker.ReadyForConnections(time.Minute) {
				t.Fatal("the server did not start")
			}
			s := storetest.Connect(t, broker.ClientURL())
			js, requests := storetest.JetStream(t, s), s.Namespace.RequestsStream()
			_, err = s.EnsureStreams(t.Context(), store.StreamOptions{})
			storetest.Must(t, err)
			if limited == "stream" {
				storetest.Reshape(t, s, requests, func(c *jetstream.StreamConfig) { c.MaxBytes = limit })
			} else {
				storetest.Must(t, broker.GlobalAccount().UpdateJetStreamLimits(map[string]server.JetStreamAccountLimits{
					"": {MaxMemory: -1, MaxStore: limit, MaxStreams: -1, MaxConsumers: -1},
				}))
			}
			for sent := 0; err == nil && sent < 100; sent++ {
				_, err = js.Publish(t.Context(), "scale.request.web", make([]byte, 1<<10))
			}
			if err == nil {
				t.Fatal("NATS refused nothing")
			}

			telemetry, registry := start(t)
			streams, err := s.EnsureStreams(t.Context(), store.StreamOptions{})
			storetest.Must(t, err)
			account, err := js.AccountInfo(t.Context())
			storetest.Must(t, err)
			telemetry.Streams(streams)
			telemetry.Account(account)
			got := gauges(t, registry)
			fill := func(limit string) float64 { return got["scaler_stream_fill_ratio/"+limit+"/"+requests] }
			if fill(limited) < 0.95 || fill(limited) > 1 || fill("stream")+fill("account") != fill(limited) {
				t.Errorf("a full stream shows %v", got)
			}
		})
	}
}

func TestReplicasAndTiers(t *testing.T) {
	telemetry, registry := start(t)
	telemetry.Streams(store.Streams{Events: &jetstream.StreamInfo{
		Config:  jetstream.StreamConfig{Name: "E", Replicas: 3, MaxMsgs: 10, Discard: jetstream.DiscardOld},
		State:   jetstream.StreamState{Msgs: 10},
		Cluster: &jetstream.ClusterInfo{Replicas: []*jetstream.PeerInfo{{Current: true}, {Offline: true}}},
	}})
	telemetry.Account(&jetstream.AccountInfo{Tiers: map[string]jetstream.Tier{"R3": {Store: 150, Limits: jetstream.AccountLimits{MaxStore: 100}}}})
	got := gauges(t, registry)
	if got["scaler_stream_current_replicas/E"] != 2 || got["scaler_stream_fill_ratio/stream/E"] != 0 || got["scaler_stream_fill_ratio/account/E"] != 0.5 {
		t.Error(got)
	}
}

func BenchmarkTurned(b *testing.B) {
	telemetry, _ := start(b)
	turn := idleTurn()
	turn.Consumed = []answers.Message{{Stored: turn.Now}}
	b.ReportAllocs()
	for b.Loop() {
		telemetry.Turned(b.Context(), "web", turn)
	}
}

func BenchmarkScrapeOfTenThousandGroups(b *testing.B) {
	telemetry, registry := start(b)
	for i := range 10_000 {
		telemetry.Turned(b.Context(), fmt.Sprint("group-", i), idleTurn())
	}
	b.ReportAllocs()
	for b.Loop() {
		_, err := registry.Gather()
		storetest.Must(b, err)
	}
}
