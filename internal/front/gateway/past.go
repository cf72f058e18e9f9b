package gateway

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/scaler/scaler/internal/history"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
)

// What the reading of history, usage and results may cost.
const (
	pastReads          = 4
	pastReadsPerSource = 2
	pastTimeout        = 30 * time.Second
	maxPastBytes       = 16 << 20
	maxResults         = 1000
	// maxGapHeaders keeps the headers within what proxies take.
	maxGapHeaders = 10
)

// past answers the routes that may read a long way back.
type past struct {
	*history.Reader
	turns *semaphore.Weighted
	// turnsBySource has a *semaphore.Weighted for each token's source.
	turnsBySource sync.Map
}

// lines is an answer of one JSON object a line. It is sent only when it is whole, so that a failure has a status.
type lines struct {
	body bytes.Buffer
	gaps []events.HistoryGap
}

func addLine[T any](l *lines, value T) error {
	if err := json.NewEncoder(&l.body).Encode(value); err != nil || l.body.Len() <= maxPastBytes {
		return err
	}
	return problemf(http.StatusBadRequest, "the answer is larger than the limit of %d MiB; ask for less, such as a shorter time", maxPastBytes>>20)
}

// servePast takes a query with these parameters, waits for a turn, and sends the lines that read adds.
func (g *Gateway) servePast(
	w http.ResponseWriter, r *http.Request, source string, parameters []string, read func(context.Context, url.Values, history.Scope, *lines) error,
) error {
	query, err := parsePastQuery(r, parameters)
	if err != nil {
		return err
	}
	group := cmp.Or(r.PathValue("group"), query.Get("group"))
	if err := events.ValidateGroup(group); err != nil && group != "" {
		return problemf(http.StatusNotFound, "%v", err)
	}
	scope, now := history.Scope{Groups: history.OneOrAll(group), Viewer: source}, time.Now().UTC()
	for name, bound := range map[string]*time.Time{"since": &scope.Since, "until": &scope.Until} {
		if query.Has(name) {
			if *bound, err = history.ParseTime(query.Get(name), now); err != nil {
				return problemf(http.StatusBadRequest, "%s: %v; write a + as %%2B", name, err)
			}
		}
	}
	if !g.Conn.IsConnected() {
		return disconnected()
	}
	ctx, stop := g.untilStopping(r.Context())
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, pastTimeout)
	defer cancel()
	// A turn lasts until the answer is sent, which bounds the memory too.
	own, _ := g.past.turnsBySource.LoadOrStore(source, semaphore.NewWeighted(pastReadsPerSource))
	for _, turns := range []*semaphore.Weighted{own.(*semaphore.Weighted), g.past.turns} {
		if turns.Acquire(ctx, 1) != nil {
			return problemf(http.StatusServiceUnavailable, "too many reads of the history are under way; try again")
		}
		defer turns.Release(1)
	}

	var answer lines
	switch err := read(ctx, query, scope, &answer); {
	case errors.Is(err, status.ErrUnknownGroup):
		return unknownGroup(group)
	case errors.Is(err, history.ErrQuery):
		return problemf(http.StatusBadRequest, "%v", err)
	case errors.Is(err, history.ErrNoHistory):
		return problemf(http.StatusServiceUnavailable, "%v", err)
	case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		return problemf(http.StatusServiceUnavailable, "the read took longer than the limit of %s; try again, or with a later since", pastTimeout)
	case err != nil:
		return err
	}
	answer.write(w)
	return nil
}

// parsePastQuery refuses what it does not know: a mistyped filter would give a wrong answer that looks right.
func parsePastQuery(r *http.Request, parameters []string) (url.Values, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, problemf(http.StatusBadRequest, "the query cannot be read: %v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(parameters, name) {
			return nil, problemf(http.StatusBadRequest, "there is no parameter %.40q; this route takes %s", name, strings.Join(parameters, ", "))
		}
		if len(query[name]) > 1 || query.Get(name) == "" {
			return nil, problemf(http.StatusBadRequest, "give %s one value, or leave it out", name)
		}
	}
	return query, nil
}

func (l *lines) write(w http.ResponseWriter) {
	if len(l.gaps) > 0 {
		w.Header().Set("Scaler-Gap-Count", strconv.Itoa(len(l.gaps)))
	}
	for _, gap := range l.gaps[:min(len(l.gaps), maxGapHeaders)] {
		text, _ := json.Marshal(gap) // its times were read from JSON
		w.Header().Add("Scaler-Gap", string(text))
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	limitWrite(w)
	// An error means that the caller has gone.
	_, _ = l.body.WriteTo(w)
}

func (g *Gateway) getHistory(w http.ResponseWriter, r *http.Request, source string) error {
	parameters := []string{"node", "source", "claim", "since", "until"}
	return g.servePast(w, r, source, parameters, func(ctx context.Context, query url.Values, scope history.Scope, answer *lines) error {
		for item, err := range g.past.Entries(ctx, history.Query{Scope: scope, Node: query.Get("node"), Source: query.Get("source"), Claim: query.Get("claim")}) {
			if item.Entry != nil {
				err = addLine(answer, item.Entry)
			} else if item.Gap != nil {
				answer.gaps = append(answer.gaps, *item.Gap)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (g *Gateway) getUsage(w http.ResponseWriter, r *http.Request, source string) error {
	parameters := []string{"group", "by", "source", "since", "until"}
	return g.servePast(w, r, source, parameters, func(ctx context.Context, query url.Values, scope history.Scope, answer *lines) error {
		usage, err := g.past.Usage(ctx, history.UsageQuery{Scope: scope, By: query.Get("by"), Source: query.Get("source")})
		for i := 0; i < len(usage.Rows) && err == nil; i++ {
			err = addLine(answer, usage.Rows[i])
		}
		if answer.gaps = usage.Gaps; err == nil {
			w.Header().Set("Scaler-Costs", "estimated")
			w.Header().Set("Scaler-Unpriced-Seconds", strconv.FormatFloat(usage.UnpricedSeconds, 'f', -1, 64))
		}
		return err
	})
}

func (g *Gateway) getResults(w http.ResponseWriter, r *http.Request, source string) error {
	parameters := []string{"group", "source", "since", "limit", "before"}
	return g.servePast(w, r, source, parameters, func(ctx context.Context, query url.Values, scope history.Scope, answer *lines) error {
		limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(history.DefaultResults)))
		if err != nil || limit < 1 || limit > maxResults {
			return problemf(http.StatusBadRequest, "limit must be a number from 1 to %d", maxResults)
		}
		before, err := strconv.ParseUint(cmp.Or(query.Get("before"), "0"), 10, 64)
		if err != nil {
			return problemf(http.StatusBadRequest, "before must be as the Link header of the previous page has it")
		}
		group := query.Get("group")
		page, err := g.past.Results(ctx, history.ResultQuery{
			Group: group, Source: query.Get("source"), Since: scope.Since, Before: before, Limit: limit, Viewer: source,
		})
		// Only now, because a request to an unknown group has a result too.
		if err == nil && len(page.Results) == 0 && group != "" {
			err = g.requireGroup(ctx, group)
		}
		for i := 0; i < len(page.Results) && err == nil; i++ {
			err = addLine(answer, history.Dated{Time: page.Results[i].Time, Result: page.Results[i]})
		}
		if err == nil && page.Next != 0 {
			query.Set("before", strconv.FormatUint(page.Next, 10))
			w.Header().Set("Link", fmt.Sprintf(`<?%s>; rel="next"`, query.Encode()))
		}
		return err
	})
}
