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

	"github.com/scaler/scaler/internal/base/span"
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

// notForScaler says why an alert is ignored.
type notForScaler string

func (why notForScaler) Error() string { return string(why) }

// alert is one element of a webhook. A time that the sender left out is zero.
type alert struct {
	group, fingerprint, name string
	resolved                 bool
	startsAt, endsAt         time.Time
	count                    int
	ttl                      time.Duration
	// annotated means that an annotation names the group, so earlier firings may have named another.
	annotated bool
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

// parseAlert returns, with an error, as much as names the alert. A resolution needs no more than that: a template
// may have had no value to make the rest from. If it comes with an error, only its group is in doubt.
func parseAlert(text json.RawMessage, webhookStatus string) (alert, error) {
	var sent sentAlert
	// A key of the wrong type does not keep the others from being read.
	formErr := json.Unmarshal(text, &sent)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](formErr); ok {
		formErr = fmt.Errorf("%.80s cannot be a JSON %s", cmp.Or(mismatch.Field, "an alert"), mismatch.Value)
	}
	a := alert{group: sent.setting(groupKey), fingerprint: sent.fingerprint(), name: string(sent.Labels[model.AlertNameLabel])}
	a.annotated = strings.TrimSpace(string(sent.Labels[groupKey])) == ""
	var startErr, endErr, countErr, ttlErr error
	a.startsAt, startErr = parseInstant("startsAt", sent.StartsAt)
	a.endsAt, endErr = parseInstant("endsAt", sent.EndsAt)

	status := model.AlertStatus(strings.ToLower(strings.TrimSpace(sent.Status)))
	// A webhook is resolved only if all its alerts are.
	if status == "" && (strings.EqualFold(webhookStatus, string(model.AlertResolved)) || !a.endsAt.IsZero() && a.endsAt.Before(time.Now())) {
		status = model.AlertResolved
	}
	named := a.fingerprint != "" && len(a.fingerprint) <= maxFingerprintBytes
	if a.resolved = named && status == model.AlertResolved; a.resolved {
		return a, a.checkGroup()
	}
	if err := cmp.Or(formErr, a.checkGroup()); err != nil {
		return a, err
	}
	if !named {
		return a, fmt.Errorf("fingerprint must have 1 to %d bytes", maxFingerprintBytes)
	}
	if status != model.AlertFiring {
		return a, fmt.Errorf("status must be firing or resolved, not %.40q", sent.Status)
	}
	a.count, countErr = parseCount(sent.setting(countKey))
	a.ttl, ttlErr = parseTTL(sent.setting(ttlKey))
	return a, cmp.Or(startErr, endErr, countErr, ttlErr)
}

func (a alert) checkGroup() error {
	switch {
	case a.group == "":
		return notForScaler("it has no " + groupKey)
	case a.name == "DatasourceNoData" || a.name == "DatasourceError":
		// Grafana gives these the labels of the rule that it could not evaluate.
		return notForScaler(a.name + " is about the sender's data source, not about demand")
	}
	if err := events.ValidateGroup(a.group); err != nil {
		return fmt.Errorf("%s: %w", groupKey, err)
	}
	return nil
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
		return time.Time{}, fmt.Errorf("%s must be an RFC 3339 time, not %.40q", key, text)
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
