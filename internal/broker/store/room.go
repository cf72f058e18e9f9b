package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/broker/jsapi"
)

// A flood is refused at the door, while its results and everybody's records still fit. The requests may take a twelfth
// of the account: a result is a KiB and its request, which escaping can make six times as long.
const (
	requestsShare, eventsShare, stateShare = 1.0 / 12, 1.0 / 16, 1.0 / 8
	resultsShare, historyShare             = 5.0 / 8, 1.0 / 16
	// One subject, which is one source of one group, gets a request for each roomPerRequest, and the stream floods
	// times that. So one flood of requests of up to 4 KiB cannot fill it.
	roomPerRequest = 52 << 10
	floods         = 6
	// A max_bytes is reserved, on a server that a backup is restored to as well, so a huge account gets no huge one.
	mostBytes      = 1 << 30
	mostPerSubject = 1 << 20

	fullAt = 0.8
)

// room is what an account lets one copy of all its streams hold.
type room struct {
	// bytes is not positive if the account has no limit.
	bytes, reserved int64
	// required means that each stream must have a max_bytes.
	required bool
}

// readRoom finds no limit if the user may not ask, or nobody answers there.
func (s *Store) readRoom(ctx context.Context, replicas int) (r room, err error) {
	err = s.Conn.UnlessDenied(ctx, `API.INFO"`, func(ctx context.Context) error {
		account, err := s.js.AccountInfo(ctx)
		if err != nil {
			return fmt.Errorf("read the account's limits: %w", err)
		}
		// A tier's limit counts one copy, and an account's all.
		tier, tiered := account.Tiers[fmt.Sprint("R", replicas)]
		if !tiered {
			tier = account.Tier
			tier.Limits.MaxStore /= int64(replicas)
		}
		r = room{bytes: tier.Limits.MaxStore, reserved: int64(tier.ReservedStore), required: tier.Limits.MaxBytesRequired}
		if r.required && r.bytes <= 0 {
			r.bytes, r.reserved = mostBytes, 0
		}
		if most := tier.Limits.StoreMaxStreamBytes; most > 0 && (r.bytes <= 0 || float64(r.bytes)*resultsShare > float64(most)) {
			r.bytes, r.reserved = int64(float64(most)/resultsShare), 0
		}
		return nil
	})
	if jsapi.Denied(err) || errors.Is(err, jetstream.ErrJetStreamNotEnabled) {
		err = nil
	}
	return r, err
}

// share leaves some of what is not reserved yet, since other streams are still to come.
func (r room) share(part float64) int64 {
	return min(int64(float64(r.bytes)*part), (r.bytes-r.reserved)/4*3)
}

func (r room) limitRequests(config *jetstream.StreamConfig) {
	config.MaxBytes = min(r.share(requestsShare), mostBytes)
	config.MaxMsgsPerSubject, config.DiscardNewPerSubject = min(r.bytes/roomPerRequest+1, mostPerSubject), true
	config.MaxMsgs = floods * config.MaxMsgsPerSubject
}

// limit fits a new stream into the account.
func (s *Store) limit(ctx context.Context, config *jetstream.StreamConfig) error {
	r, err := s.readRoom(ctx, config.Replicas)
	switch {
	case r.bytes <= 0:
	case config.Name == s.Namespace.RequestsStream():
		r.limitRequests(config)
	case config.Name == s.Namespace.EventsStream():
		config.MaxBytes = min(r.share(eventsShare), mostBytes)
	case config.Name == s.Namespace.HistoryStream():
		// A tiny limit would stay, and drop entries without a word. Refused, the stream is made once there is room.
		config.MaxBytes = min(max(r.share(historyShare), int64(float64(r.bytes)*historyShare/4)), mostBytes)
	case r.required && config.Name == s.StateStream():
		config.MaxBytes = min(r.share(stateShare), mostBytes)
	case r.required:
		config.MaxBytes = r.share(resultsShare)
	}
	return err
}

// adviseOnRoom tells of streams that are full, and of limits that the requests lack. It sets none, because a limit
// below what a stream holds deletes messages.
func (u *upkeep) adviseOnRoom(ctx context.Context) {
	for _, info := range u.found.All() {
		if info.Config.Discard == jetstream.DiscardNew && Fill(info) > fullAt {
			u.found.Advice = append(u.found.Advice, info.Config.Name+" is full, or nearly; see "+recovery)
		}
	}
	if info := u.found.History; info != nil && info.Config.Discard == jetstream.DiscardOld && Fill(info) > fullAt {
		u.found.Advice = append(u.found.Advice, info.Config.Name+" is near its limit, where it drops its oldest entries early; "+
			"see 'The history stream' in docs/operations.md")
	}
	config := u.found.Requests.Config
	if config.MaxBytes > 0 || config.MaxMsgs > 0 || u.roomChecked.Swap(true) {
		return
	}
	if r, _ := u.readRoom(ctx, max(config.Replicas, 1)); r.bytes > 0 {
		r.limitRequests(&config)
		u.found.Advice = append(u.found.Advice, fmt.Sprintf("one sender can fill the account and stop all work; while the stream holds less, run: "+
			"nats stream edit %s --max-bytes %d --max-msgs %d --max-msgs-per-subject %d --discard-per-subject",
			config.Name, config.MaxBytes, config.MaxMsgs, config.MaxMsgsPerSubject))
	}
}

// Fill is how much of its own limits a stream uses, from 0 to 1.
func Fill(info *jetstream.StreamInfo) (fill float64) {
	if limit := info.Config.MaxBytes; limit > 0 {
		fill = float64(info.State.Bytes) / float64(limit)
	}
	if limit := info.Config.MaxMsgs; limit > 0 {
		fill = max(fill, float64(info.State.Msgs)/float64(limit))
	}
	return fill
}

const (
	recovery = "'When NATS is full' in docs/operations.md"

	codeAccountFull, codeServerFull, codeNoStorage, codeStoreFailed jetstream.ErrorCode = 10002, 10023, 10047, 10077
)

// Explain puts in plain words a refusal for lack of room. It returns any other error as it is.
func Explain(err error) error {
	refusal, refused := errors.AsType[*jetstream.APIError](err)
	if refused && (slices.Contains([]jetstream.ErrorCode{codeAccountFull, codeServerFull, codeNoStorage}, refusal.ErrorCode) ||
		refusal.ErrorCode == codeStoreFailed && strings.HasPrefix(refusal.Description, "maximum")) {
		return fmt.Errorf("NATS has no room; see %s: %w", recovery, err)
	}
	return err
}
