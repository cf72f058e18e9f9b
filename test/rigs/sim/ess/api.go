package ess

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"maps"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// api is the wire protocol: every parameter in the query, and JSON back.
type api struct{ *Cloud }

// body is a reply's fields, but for its RequestId.
type body map[string]any

type apiError struct {
	status        int
	code, message string
}

func refuse(code, message string) *apiError { return &apiError{http.StatusBadRequest, code, message} }

func invalid(parameter string) *apiError {
	return refuse("InvalidParameter", "The parameter "+parameter+" is not valid.")
}

type action struct {
	kind simkit.Kind
	run  func(*Cloud, params) (body, *apiError)
	// tokened is set if the action honours ClientToken.
	tokened bool
}

var actions = map[string]action{
	"DescribeScalingGroups":         {simkit.Read, (*Cloud).describeGroups, false},
	"DescribeScalingInstances":      {simkit.FirstPage, (*Cloud).describeInstances, false},
	"DescribeScalingActivities":     {simkit.Read, (*Cloud).describeActivities, false},
	"DescribeScalingConfigurations": {simkit.Read, (*Cloud).describeConfigurations, false},
	"DescribeInstanceTypes":         {simkit.Read, (*Cloud).describeInstanceTypes, false},
	"ScaleWithAdjustment":           {simkit.Create, (*Cloud).scale, true},
	"RemoveInstances":               {simkit.Delete, (*Cloud).remove, true},
	"ModifyScalingGroup":            {simkit.Update, (*Cloud).modify, false},
	"SuspendProcesses":              {simkit.Update, (*Cloud).setProcesses, false},
	"ResumeProcesses":               {simkit.Update, (*Cloud).setProcesses, false},
	"TagResources":                  {simkit.Update, (*Cloud).setTags, false},
	"UntagResources":                {simkit.Update, (*Cloud).setTags, false},
}

func (api) Classify(r *http.Request) simkit.Operation {
	query := r.URL.Query()
	op := simkit.Operation{Name: query.Get("Action"), Kind: cmp.Or(actions[query.Get("Action")].kind, simkit.Read)}
	if op.Kind == simkit.FirstPage && cmp.Or(query.Get("PageNumber"), "1") != "1" {
		op.Kind = simkit.LaterPage
	}
	return op
}

func (a api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var reply body
	var failure *apiError
	a.change(func() { reply, failure = a.handle(r.Method, params{r.URL.Query()}) })
	if failure != nil {
		writeError(w, r, failure)
		return
	}
	write(w, http.StatusOK, reply)
}

func (a api) WriteThrottled(w http.ResponseWriter, r *http.Request, retryAfter time.Duration) {
	if retryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(retryAfter.Seconds()))))
	}
	writeError(w, r, refuse(cmp.Or(a.options.ThrottleCode, "Throttling"), "Too many requests."))
}

func (api) WriteServerError(w http.ResponseWriter, r *http.Request, status int) {
	switch status {
	case http.StatusInternalServerError:
		writeError(w, r, &apiError{status, "InternalError", "Something went wrong."})
	case http.StatusServiceUnavailable:
		writeError(w, r, &apiError{status, "ServiceUnavailable", "Try again later."})
	default:
		http.Error(w, "<html><body>"+http.StatusText(status)+"</body></html>", status)
	}
}

func writeError(w http.ResponseWriter, r *http.Request, failure *apiError) {
	write(w, failure.status, body{"Code": failure.code, "Message": failure.message, "HostId": r.Host, "Recommend": ""})
}

func write(w http.ResponseWriter, status int, fields body) {
	reply := body{"RequestId": rand.Text()}
	maps.Copy(reply, fields)
	w.Header().Set("Content-Type", "application/json;charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(reply) // it goes to simkit's buffer
}

func (c *Cloud) handle(method string, p params) (body, *apiError) {
	if failure := c.authenticate(method, p); failure != nil {
		return nil, failure
	}
	name, version := p.Get("Action"), "2014-08-28"
	if name == "DescribeInstanceTypes" {
		version = "2014-05-26"
	}
	act, known := actions[name]
	switch {
	case !known:
		return nil, refuse("UnsupportedOperation", "There is no such action.")
	case p.Get("Version") != version:
		return nil, refuse("NoSuchVersion", "There is no such version.")
	}
	run := func() (body, *apiError) {
		if queued := c.refusals[name]; len(queued) > 0 {
			c.refusals[name] = queued[1:]
			return nil, queued[0]
		}
		return act.run(c, p)
	}
	if act.tokened && p.Has("ClientToken") {
		return c.once(p, run)
	}
	return run()
}

type spentToken struct {
	at         time.Time
	parameters string
	reply      body
	failure    *apiError
}

// once runs a request unless its token has an answer already.
func (c *Cloud) once(p params, run func() (body, *apiError)) (body, *apiError) {
	token := p.Get("ClientToken")
	if len(token) > 64 {
		return nil, invalid("ClientToken")
	}
	if c.options.TokensPerGroup {
		token += " " + p.Get("Action") + " " + p.Get("ScalingGroupId")
	}
	own := maps.Clone(p.Values)
	for _, name := range []string{"Signature", "SignatureNonce", "Timestamp", "AccessKeyId", "SecurityToken"} {
		delete(own, name)
	}
	if spent, found := c.tokens[token]; found && (c.options.TokenLifetime == 0 || time.Since(spent.at) < c.options.TokenLifetime) {
		if spent.parameters != own.Encode() {
			c.mismatches++
			return nil, refuse("IdempotentParameterMismatch", "The token was used with other parameters.")
		}
		return spent.reply, spent.failure
	}
	reply, failure := run()
	if failure == nil || c.options.RefusalSpendsToken {
		c.tokens[token] = spentToken{time.Now(), own.Encode(), reply, failure}
	}
	return reply, failure
}

type params struct{ url.Values }

// list reads name.1, name.2 and so on.
func (p params) list(name string) (values []string) {
	for n := 1; p.Has(name + "." + strconv.Itoa(n)); n++ {
		values = append(values, p.Get(name+"."+strconv.Itoa(n)))
	}
	return values
}

// number reads an integer between low and high. One that is left out reads as fallback.
func (p params) number(name string, fallback, low, high int) (int, *apiError) {
	value, err := strconv.Atoi(cmp.Or(p.Get(name), strconv.Itoa(fallback)))
	if err != nil || value < low || value > high {
		return 0, invalid(name)
	}
	return value, nil
}

// paged returns the page that p asks for, wrapped twice as ESS does. No page is longer than limit.
func paged[T any](p params, noun, plural string, items []T, limit int, show func(T) body) (body, *apiError) {
	size, failure := p.number("PageSize", 10, 1, maxPage)
	if failure != nil {
		return nil, failure
	}
	number, failure := p.number("PageNumber", 1, 1, math.MaxInt32)
	if failure != nil {
		return nil, failure
	}
	size = min(size, limit)
	shown := []body{}
	for _, item := range items[min((number-1)*size, len(items)):min(number*size, len(items))] {
		shown = append(shown, show(item))
	}
	return body{"TotalCount": len(items), "PageNumber": number, "PageSize": size, plural: body{noun: shown}}, nil
}
