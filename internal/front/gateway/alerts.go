package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/scaler/scaler/pkg/events"
)

const concurrentGroups = 16

// alertOutcome is what became of one alert.
type alertOutcome string

const (
	claimed  alertOutcome = "claimed"
	released alertOutcome = "released"
	stale    alertOutcome = "stale"    // its episode is over
	ignored  alertOutcome = "ignored"  // it is not meant for scaler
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
	omission
}

// delivery is a usable alert, and where to say what became of it.
type delivery struct {
	alert
	report *alertReport
}

func (g *Gateway) postAlerts(w http.ResponseWriter, r *http.Request, source string) error {
	sent, err := readWebhook(w, r)
	if err != nil {
		return err
	}
	answer := webhookReport{Alerts: make([]alertReport, len(sent.Alerts)), omission: sent.omission()}
	byGroup, strays := map[string][]delivery{}, map[string]delivery{}
	for i, text := range sent.Alerts {
		alert, err := parseAlert(text, string(sent.Status))
		d := delivery{alert, &answer.Alerts[i]}
		*d.report = alertReport{Fingerprint: fmt.Sprintf("%.128s", alert.fingerprint), Group: fmt.Sprintf("%.128s", alert.group), Outcome: unstored}
		if alert.resolved && (err != nil || alert.annotated) {
			strays[alert.fingerprint] = d
		}
		if err == nil {
			byGroup[alert.group] = append(byGroup[alert.group], d)
			continue
		}
		d.report.Outcome, d.report.Detail = rejected, err.Error()
		if _, foreign := errors.AsType[notForScaler](err); foreign {
			d.report.Outcome = ignored
		}
	}
	var groups errgroup.Group
	groups.SetLimit(concurrentGroups)
	for name, deliveries := range byGroup {
		groups.Go(func() error { return g.deliver(r.Context(), name, source, deliveries) })
	}
	return g.answerWebhook(w, r, source, answer, cmp.Or(groups.Wait(), g.deliverStrays(r.Context(), source, strays)))
}

// deliverStrays takes resolutions whose group is in doubt, by fingerprint, to whichever groups have their claims.
func (g *Gateway) deliverStrays(ctx context.Context, source string, strays map[string]delivery) error {
	if len(strays) == 0 {
		return nil
	}
	var (
		names     []string
		groups    errgroup.Group
		reporting sync.Mutex
	)
	err := g.withNATS(ctx, func(ctx context.Context) (err error) {
		names, err = g.store.GroupsAskedBy(ctx, cmp.Or(source, events.DefaultSource))
		return err
	})
	groups.SetLimit(concurrentGroups)
	for _, name := range names {
		groups.Go(func() error {
			past, err := g.historyOf(ctx, name, source)
			if err != nil {
				return unlessUnknown(err)
			}
			for fingerprint := range past.live {
				stray, found := strays[fingerprint]
				if delivered := stray.group == name && stray.checkGroup() == nil; found && !delivered && err == nil {
					report := alertReport{Fingerprint: fingerprint, Group: name, Outcome: unstored}
					err = past.deliver(ctx, delivery{stray.alert, &report})
					reporting.Lock()
					*stray.report = report
					reporting.Unlock()
				}
			}
			return err
		})
	}
	return cmp.Or(err, groups.Wait())
}

// deliver stores one group's alerts in order. It returns only an error that may pass. Each alert has its own
// time limit: under one for them all, every retry of a long webhook would stop short of the same alerts.
func (g *Gateway) deliver(ctx context.Context, name, source string, deliveries []delivery) error {
	past, err := g.historyOf(ctx, name, source)
	if err != nil && unlessUnknown(err) == nil {
		for _, d := range deliveries {
			d.report.Outcome, d.report.Detail = rejected, err.Error()
		}
		return nil
	}
	for _, d := range deliveries {
		if err == nil {
			err = past.deliver(ctx, d)
		}
	}
	return err
}

func (g *Gateway) historyOf(ctx context.Context, name, source string) (past *asked, err error) {
	err = g.withNATS(ctx, func(ctx context.Context) (err error) {
		past, err = g.readAsked(ctx, name, source)
		return err
	})
	return past, err
}

// unlessUnknown is nil for the error that there is no such group.
func unlessUnknown(err error) error {
	if refusal, ok := errors.AsType[*problem](err); ok && refusal.Status == http.StatusNotFound {
		return nil
	}
	return err
}

func (h *asked) deliver(ctx context.Context, d delivery) error {
	return h.gateway.withNATS(ctx, func(ctx context.Context) error {
		outcome, id, err := h.append(ctx, d.alert)
		if err == nil {
			d.report.Outcome, d.report.ID = outcome, id
		}
		return err
	})
}

// answerWebhook gives 4xx only if no alert was of use. Alertmanager sends no resolution for a notification that
// it believes to have failed, so one bad alert would otherwise keep its neighbours' nodes until they expire.
func (g *Gateway) answerWebhook(w http.ResponseWriter, r *http.Request, source string, answer webhookReport, fault error) error {
	if answer.Truncated > 0 {
		g.Log.Warn().Str("source", source).Int("truncatedAlerts", answer.Truncated).Msg(answer.Warning)
	}
	reports := answer.Alerts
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
		refusal.Alerts, refusal.omission = reports, answer.omission
		return refusal
	}
	acknowledge(w, r, http.StatusOK, answer)
	return nil
}
