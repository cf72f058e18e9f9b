package gateway

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/scaler/scaler/internal/span"
	"github.com/scaler/scaler/pkg/events"
)

const (
	groupKey = "scale_group"
	countKey = "scale_count"
	ttlKey   = "scale_ttl"

	// defaultAlertTTL outlasts two of the senders' default repeat intervals of 4 h, so one repeat may be lost.
	defaultAlertTTL = 9 * time.Hour
	// maxFingerprintBytes leaves room for the rest of an id. Both senders use 16.
	maxFingerprintBytes = 64
)

// alert is one element of a webhook. Its group is empty if it is not meant for scaler.
type alert struct {
	group, fingerprint, name string
	resolved                 bool
	startsAt, endsAt         time.Time
	count                    int
	ttl                      time.Duration
}

type sentAlert struct {
	Status      string `json:"status"`
	Labels      labels `json:"labels"`
	Annotations labels `json:"annotations"`
	StartsAt    string `json:"startsAt"`
	EndsAt      string `json:"endsAt"`
	Fingerprint string `json:"fingerprint"`
}

type labels map[string]labelValue

// labelValue also takes a bare number, which a custom payload may hold.
type labelValue string

func (v *labelValue) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(v)) != nil {
		*v = labelValue(data)
	}
	return nil
}

func (s sentAlert) setting(key string) string {
	return cmp.Or(strings.TrimSpace(string(s.Labels[key])), strings.TrimSpace(string(s.Annotations[key])))
}

// parseAlert returns, with an error, as much as names the alert.
func parseAlert(text json.RawMessage) (alert, error) {
	var sent sentAlert
	if err := json.Unmarshal(text, &sent); err != nil {
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			err = fmt.Errorf("%s cannot be a JSON %s", cmp.Or(mismatch.Field, "an alert"), mismatch.Value)
		}
		return alert{}, err
	}
	a := alert{group: sent.setting(groupKey), fingerprint: sent.fingerprint(), name: string(sent.Labels[model.AlertNameLabel])}
	if a.group == "" {
		return a, nil
	}
	if err := events.ValidateGroup(a.group); err != nil {
		return a, fmt.Errorf("%s: %w", groupKey, err)
	}
	if a.fingerprint == "" || len(a.fingerprint) > maxFingerprintBytes {
		return a, fmt.Errorf("fingerprint must have 1 to %d bytes", maxFingerprintBytes)
	}
	var startErr, endErr error
	a.startsAt, startErr = parseInstant("startsAt", sent.StartsAt)
	a.endsAt, endErr = parseInstant("endsAt", sent.EndsAt)
	if err := cmp.Or(startErr, endErr); err != nil {
		return a, err
	}
	if a.startsAt.IsZero() {
		// With no start there is no telling one episode from the next, so each delivery counts as the latest.
		a.startsAt = time.Now().UTC().Truncate(time.Millisecond)
	}
	switch model.AlertStatus(strings.ToLower(sent.Status)) {
	case model.AlertResolved:
		// Its count does not matter, and a template may have had no value to make one from.
		a.resolved = true
		return a, nil
	case model.AlertFiring:
		var countErr, ttlErr error
		a.count, countErr = parseCount(sent.setting(countKey))
		a.ttl, ttlErr = parseTTL(sent.setting(ttlKey))
		return a, cmp.Or(countErr, ttlErr)
	}
	return a, fmt.Errorf("status must be firing or resolved, not %.40q", sent.Status)
}

// fingerprint works it out as Alertmanager does, if the sender left it out.
func (s sentAlert) fingerprint() string {
	if s.Fingerprint != "" || len(s.Labels) == 0 {
		return s.Fingerprint
	}
	set := model.LabelSet{}
	for name, value := range s.Labels {
		set[model.LabelName(name)] = model.LabelValue(value)
	}
	return set.Fingerprint().String()
}

// parseInstant keeps milliseconds, which is what survives Alertmanager's API.
func parseInstant(key, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	instant, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return instant, fmt.Errorf("%s must be an RFC 3339 time, not %.40q", key, text)
	}
	return instant.UTC().Truncate(time.Millisecond), nil
}

func parseCount(text string) (int, error) {
	if text == "" {
		return 0, fmt.Errorf("it has %s but no %s", groupKey, countKey)
	}
	count, err := strconv.ParseFloat(text, 64)
	if err != nil || count != math.Trunc(count) || count < 0 || count > math.MaxInt32 {
		return 0, fmt.Errorf("%s must be a whole number of nodes, not %.40q; round a computed one with ceil()", countKey, text)
	}
	return int(count), events.Request{Action: events.Add, Count: int(count)}.Validate()
}

func parseTTL(text string) (time.Duration, error) {
	if text == "" {
		return defaultAlertTTL, nil
	}
	if ttl, err := span.Parse(text); err == nil && ttl > 0 {
		return ttl, nil
	}
	return 0, fmt.Errorf("%s must be a duration above zero such as 30m or 1d, not %.40q", ttlKey, text)
}
