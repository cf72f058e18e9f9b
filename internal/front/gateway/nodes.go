package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/scaler/scaler/internal/base/nodetoken"
	"github.com/scaler/scaler/internal/broker/nodecall"
	"github.com/scaler/scaler/pkg/events"
)

const (
	maxNodeBody = 4 << 10
	maxNodeWait = 5 * time.Minute
	// roundPause keeps a wait from spinning while no worker holds its calls.
	roundPause = 500 * time.Millisecond
	// refusalTime is how long every 401 takes, so that its cause does not show. It outlasts a look for a new group.
	refusalTime = 300 * time.Millisecond
)

// Anybody can read these, so they say nothing of the installation.
var (
	errNoSuchNode = problemf(http.StatusUnauthorized, "send the token of a node that exists, in the header Authorization: Bearer TOKEN")
	errLater      = problemf(http.StatusServiceUnavailable, "this call cannot be answered now; make it again")
	errNoSecret   = problemf(http.StatusServiceUnavailable, "the claim's source gave no bootstrap data; ask again")
)

// nodeRoutes are public because each checks a token of its own kind.
func (g *Gateway) nodeRoutes() []route {
	return []route{
		{method: http.MethodPost, path: "/v1/node/check-in", serve: g.forNode(g.postCheckIn), public: true},
		{method: http.MethodGet, path: "/v1/node/bootstrap", serve: g.forNode(g.getBootstrap), public: true},
		{method: http.MethodPost, path: "/v1/node/done", serve: g.forNode(g.postDone), public: true},
	}
}

type nodeHandler func(http.ResponseWriter, *http.Request, *visit) error

func (g *Gateway) forNode(serve nodeHandler) func(http.ResponseWriter, *http.Request, string) error {
	return func(w http.ResponseWriter, r *http.Request, _ string) error {
		if _, err := readBody(w, r, maxNodeBody); err != nil {
			return err
		}
		began := time.Now()
		err := g.visit(w, r, serve)
		if errors.Is(err, errNoSuchNode) {
			pause(r.Context(), refusalTime-time.Since(began))
			w.Header().Set("WWW-Authenticate", `Bearer realm="scaler node"`)
		} else if errors.Is(err, errLater) || errors.Is(err, errTooOften) {
			w.Header().Set("Retry-After", "1")
		}
		return err
	}
}

func (g *Gateway) visit(w http.ResponseWriter, r *http.Request, serve nodeHandler) error {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	token = strings.TrimSpace(token)
	group, shaped := nodetoken.Group(token)
	if !shaped || !strings.EqualFold(scheme, "Bearer") || events.ValidateGroup(group) != nil {
		group, token = "", ""
	}
	v, err := g.door.enter(group, nodetoken.Proof(token), r.RemoteAddr)
	if err != nil {
		if !v.known() {
			g.relay.groups.turnedAway(group)
		}
		return err
	}
	if err = errNoSuchNode; group != "" {
		err = serve(w, r, v)
	}
	// A stranger who hangs up before the verdict has cost as much as one who hears it.
	v.leave(errors.Is(err, errNoSuchNode) || (!v.known() && r.Context().Err() != nil))
	return err
}

// ask has no error only for a node that is known.
func (g *Gateway) ask(ctx context.Context, v *visit, kind nodecall.Kind, wait time.Duration) (nodecall.Answer, error) {
	answer, err := g.relay.pass(ctx, v.group, nodecall.Call{Kind: kind, Proof: v.proof, Wait: wait})
	switch {
	case errors.Is(err, errNoCheckIn), err == nil && answer.Verdict == nodecall.Unknown:
		return answer, errNoSuchNode
	case err != nil:
		g.Log.Debug().Err(err).Str("group", v.group).Msg("a node's call was not answered")
		return answer, errLater
	}
	if v.recognise(); answer.Verdict != nodecall.Known {
		return answer, errLater
	}
	return answer, nil
}

// standing is what a node is told of itself.
type standing struct {
	Name            string  `json:"name"`
	ID              string  `json:"id"`
	Group           string  `json:"group"`
	Claim           string  `json:"claim,omitempty"`
	Source          string  `json:"source,omitempty"`
	Draining        bool    `json:"draining"`
	IntervalSeconds float64 `json:"intervalSeconds"`
}

func (g *Gateway) postCheckIn(w http.ResponseWriter, r *http.Request, v *visit) error {
	return g.tellStanding(w, r, v, nodecall.CheckIn)
}

func (g *Gateway) postDone(w http.ResponseWriter, r *http.Request, v *visit) error {
	return g.tellStanding(w, r, v, nodecall.Done)
}

func (g *Gateway) tellStanding(w http.ResponseWriter, r *http.Request, v *visit, kind nodecall.Kind) error {
	answer, err := g.ask(r.Context(), v, kind, 0)
	if err != nil {
		return err
	}
	if kind == nodecall.CheckIn {
		w.Header().Set("Retry-After", strconv.Itoa(max(1, int(answer.Interval/time.Second))))
	}
	reply(w, http.StatusOK, standing{
		Name: answer.Node.Name, ID: answer.Node.ID, Group: v.group, Claim: answer.Claim, Source: answer.Source,
		Draining: answer.Draining, IntervalSeconds: answer.Interval.Seconds(),
	})
	return nil
}

func (g *Gateway) getBootstrap(w http.ResponseWriter, r *http.Request, v *visit) error {
	if r.Method == http.MethodHead {
		// A secret may be good for one use, and this would have one made and thrown away.
		w.Header().Set("Allow", http.MethodGet)
		return problemf(http.StatusMethodNotAllowed, "this route takes GET, not HEAD")
	}
	wait, err := waitOf(r)
	if err != nil || wait > maxNodeWait {
		return problemf(http.StatusBadRequest, "wait must be a duration such as 60s, of at most 5m")
	}
	answer, err := g.awaitClaim(r.Context(), v, time.Now().Add(wait))
	if err != nil {
		return err
	}
	if answer.Claim == "" {
		limitWrite(w)
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	if !v.mayFetch() {
		return errTooOften
	}
	question, err := json.Marshal(events.BootstrapRequest{Group: v.group, Source: answer.Source, Claim: answer.Claim, Pool: answer.Pool, Node: answer.Node})
	if err != nil {
		return errNoSecret
	}
	secret, given := g.relay.fetch(r.Context(), g.Namespace.BootstrapSubject(cmp.Or(answer.Pool, v.group), answer.Source), question)
	if !given {
		return errNoSecret
	}
	limitWrite(w)
	w.Header().Set("Content-Type", "application/octet-stream")
	// With a length, a node can tell a whole secret from one that was cut off.
	w.Header().Set("Content-Length", strconv.Itoa(len(secret)))
	_, _ = w.Write(secret)
	return nil
}

// awaitClaim asks until a claim holds the node or the time is up, and returns the last answer.
func (g *Gateway) awaitClaim(ctx context.Context, v *visit, until time.Time) (nodecall.Answer, error) {
	ctx, cancel := g.untilStopping(ctx)
	defer cancel()
	var round time.Duration
	for {
		began := time.Now()
		answer, err := g.ask(ctx, v, nodecall.AwaitClaim, round)
		if answer.Claim != "" || errors.Is(err, errNoSuchNode) || ctx.Err() != nil || !time.Now().Before(until) {
			return answer, err
		}
		if !v.mayWait() {
			return answer, errTooOften
		}
		if err != nil || time.Since(began) < round {
			pause(ctx, min(roundPause, time.Until(until)))
		}
		// A round is held only once a worker has answered, so the first to do so after a takeover is found soon.
		if round = 0; err == nil {
			round = max(0, min(nodecall.MaxWait, time.Until(until)))
		}
	}
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}
