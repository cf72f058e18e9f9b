package gateway

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"
)

const (
	maxWebhookBytes  = 8 << 20
	concurrentGroups = 16
)

// alertOutcome is what became of one alert.
type alertOutcome string

const (
	claimed  alertOutcome = "claimed"
	released alertOutcome = "released"
	stale    alertOutcome = "stale"    // its episode is over
	ignored  alertOutcome = "ignored"  // it names no group
	rejected alertOutcome = "rejected" // sending it again would not help
	unstored alertOutcome = "unstored" // NATS did not take it
)

type alertReport struct {
	Fingerprint string       `json:"fingerprint,omitempty"`
	Group       string       `json:"group,omitempty"`
	Outcome     alertOutcome `json:"outcome"`
	// ID is that of the request that was stored for the alert.
	ID     string `json:"id,omitempty"`
	Detail string `json:"detail,omitempty"`
}

type webhookReport struct {
	Alerts []alertReport `json:"alerts"`
}

// delivery is a usable alert, and where to say what became of it.
type delivery struct {
	alert
	report *alertReport
}

func (g *Gateway) postAlerts(w http.ResponseWriter, r *http.Request, source string) error {
	body, err := readBody(w, r, maxWebhookBytes)
	if err != nil {
		return err
	}
	var webhook struct {
		Alerts []json.RawMessage `json:"alerts"`
	}
	const form = `the body must be an Alertmanager or Grafana webhook, a JSON object with a list "alerts"`
	if err := json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), &webhook); err != nil || webhook.Alerts == nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return problemf(http.StatusBadRequest, "%s: %v at byte %d", form, syntax, syntax.Offset)
		}
		return problemf(http.StatusBadRequest, form)
	}

	reports := make([]alertReport, len(webhook.Alerts))
	byGroup := map[string][]delivery{}
	for i, text := range webhook.Alerts {
		alert, err := parseAlert(text)
		reports[i] = alertReport{Fingerprint: alert.fingerprint, Group: alert.group, Outcome: unstored}
		switch {
		case err != nil:
			reports[i].Outcome, reports[i].Detail = rejected, err.Error()
		case alert.group == "":
			reports[i].Outcome, reports[i].Detail = ignored, "it has no "+groupKey
		default:
			byGroup[alert.group] = append(byGroup[alert.group], delivery{alert, &reports[i]})
		}
	}
	var groups errgroup.Group
	groups.SetLimit(concurrentGroups)
	for name, deliveries := range byGroup {
		groups.Go(func() error { return g.deliver(r.Context(), name, source, deliveries) })
	}
	return g.answerWebhook(w, source, reports, groups.Wait())
}

// deliver stores one group's alerts in order. It returns only an error that may pass. Each alert has its own
// time limit: under one for them all, every retry of a long webhook would stop short of the same alerts.
func (g *Gateway) deliver(ctx context.Context, name, source string, deliveries []delivery) error {
	var past *history
	err := g.withNATS(ctx, func(ctx context.Context) (err error) {
		past, err = g.readHistory(ctx, name, source)
		return err
	})
	if refusal, ok := errors.AsType[*problem](err); ok && refusal.Status == http.StatusNotFound {
		for _, d := range deliveries {
			d.report.Outcome, d.report.Detail = rejected, refusal.Detail
		}
		return nil
	}
	for _, d := range deliveries {
		if err != nil {
			break
		}
		err = g.withNATS(ctx, func(ctx context.Context) error {
			outcome, id, err := past.append(ctx, d.alert)
			if err == nil {
				d.report.Outcome, d.report.ID = outcome, id
			}
			return err
		})
	}
	return err
}

// answerWebhook gives 4xx only if no alert was of use. Alertmanager sends no resolution for a notification that
// it believes to have failed, so one bad alert would otherwise keep its neighbours' nodes until they expire.
func (g *Gateway) answerWebhook(w http.ResponseWriter, source string, reports []alertReport, fault error) error {
	rejections := slices.DeleteFunc(slices.Clone(reports), func(report alertReport) bool { return report.Outcome != rejected })
	const loggedRejections = 10
	for _, report := range rejections[:min(len(rejections), loggedRejections)] {
		g.Log.Warn().Str("source", source).Str("group", report.Group).Str("fingerprint", report.Fingerprint).
			Int("rejected", len(rejections)).Str("cause", report.Detail).Msg("rejected an alert")
	}
	if len(reports) > 0 && len(rejections) == len(reports) {
		fault = cmp.Or[error](fault, problemf(http.StatusBadRequest, "no alert can be used; the first: %s", reports[0].Detail))
	}
	if fault != nil {
		refusal := asProblem(fault)
		refusal.Alerts = reports
		return refusal
	}
	reply(w, http.StatusOK, webhookReport{Alerts: reports})
	return nil
}
