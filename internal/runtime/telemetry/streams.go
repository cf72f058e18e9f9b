package telemetry

import (
	"fmt"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/scaler/scaler/internal/broker/store"
)

var (
	streamBytes    = describe("scaler_stream_bytes", "Size of one copy of the stream.", "stream")
	streamMessages = describe("scaler_stream_messages", "Messages in the stream.", "stream")
	streamReplicas = describe("scaler_stream_replicas", "Copies that the stream should have.", "stream")
	streamCurrent  = describe("scaler_stream_current_replicas", "Copies of the stream that are up to date.", "stream")
	streamFill     = describe("scaler_stream_fill_ratio",
		"How near the stream is to refusing messages, from 0 to 1, under each limit that is known.", "stream", "limit")
)

// streams is a collector over the last look at the streams and at what holds them.
type streams struct {
	mu      sync.Mutex
	infos   []*jetstream.StreamInfo
	account *jetstream.AccountInfo
}

// Streams notes how the streams stand.
func (t *Telemetry) Streams(current store.Streams) {
	t.streams.mu.Lock()
	defer t.streams.mu.Unlock()
	t.streams.infos = current.All()
}

// Account notes the NATS account's use and limits.
func (t *Telemetry) Account(info *jetstream.AccountInfo) {
	t.streams.mu.Lock()
	defer t.streams.mu.Unlock()
	t.streams.account = info
}

func (s *streams) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{streamBytes, streamMessages, streamReplicas, streamCurrent, streamFill} {
		out <- desc
	}
}

func (s *streams) Collect(out chan<- prometheus.Metric) {
	s.mu.Lock()
	infos, account := s.infos, s.account
	s.mu.Unlock()
	for _, info := range infos {
		if info == nil {
			continue
		}
		name := info.Config.Name
		out <- gauge(streamBytes, float64(info.State.Bytes), name)
		out <- gauge(streamMessages, float64(info.State.Msgs), name)
		out <- gauge(streamReplicas, float64(max(info.Config.Replicas, 1)), name)
		out <- gauge(streamCurrent, float64(currentReplicas(info.Cluster)), name)
		out <- gauge(streamFill, ownFill(info), name, "stream")
		if account != nil {
			out <- gauge(streamFill, accountFill(info, account), name, "account")
		}
	}
}

func currentReplicas(cluster *jetstream.ClusterInfo) int {
	current := 1 // the leader, which answered
	if cluster != nil {
		for _, peer := range cluster.Replicas {
			if peer.Current && !peer.Offline {
				current++
			}
		}
	}
	return current
}

// ownFill is 0 for a stream that makes room by dropping its oldest messages, since that never refuses one.
func ownFill(info *jetstream.StreamInfo) float64 {
	if info.Config.Discard == jetstream.DiscardOld {
		return 0
	}
	return store.Fill(info)
}

func accountFill(info *jetstream.StreamInfo, account *jetstream.AccountInfo) float64 {
	replicas := max(info.Config.Replicas, 1)
	if tier, tiered := account.Tiers[fmt.Sprintf("R%d", replicas)]; tiered {
		// A tier's use counts every copy, and its limit only one.
		return ratio(tier.Store, tier.Limits.MaxStore*int64(replicas))
	}
	return ratio(account.Store, account.Limits.MaxStore)
}

func ratio(used uint64, limit int64) float64 {
	if limit <= 0 {
		return 0
	}
	return float64(used) / float64(limit)
}
