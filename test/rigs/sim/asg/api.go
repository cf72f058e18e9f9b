package asg

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

const (
	apiVersion = "2011-01-01"
	namespace  = "http://autoscaling.amazonaws.com/doc/" + apiVersion + "/"
	requestID  = "00000000-0000-4000-8000-000000000000"
)

// api speaks the query protocol: a form in, XML out.
type api struct{ *Cloud }

type groupsXML struct {
	Members []groupXML `xml:"member"`
}

type activitiesXML struct {
	Members []activity `xml:"member"`
}

// result has the fields of every action's result.
type result struct {
	XMLName       xml.Name
	Groups        *groupsXML     `xml:"AutoScalingGroups"`
	Activities    *activitiesXML `xml:"Activities"`
	Activity      *activity
	Configuration *configurationXML `xml:"LaunchConfigurations"`
	NextToken     string            `xml:",omitempty"`
}

type refusal struct {
	status              int
	Type, Code, Message string
}

func invalid(format string, args ...any) *refusal {
	return &refusal{status: http.StatusBadRequest, Code: "ValidationError", Message: fmt.Sprintf(format, args...)}
}

type groupAction func(*group, url.Values) (result, *refusal)

// onGroup makes an action of one that works on the group which the request names.
func onGroup(do groupAction) func(*Cloud, url.Values) (result, *refusal) {
	return func(c *Cloud, form url.Values) (result, *refusal) {
		name := cmp.Or(form.Get("AutoScalingGroupName"), form.Get("Tags.member.1.ResourceId"))
		g := c.groups[name]
		if g == nil {
			return result{}, invalid("AutoScalingGroup name not found - %s", name)
		}
		g.advance()
		defer g.advance()
		return do(g, form)
	}
}

var actions = map[string]struct {
	kind simkit.Kind
	do   func(*Cloud, url.Values) (result, *refusal)
}{
	"DescribeAutoScalingGroups":           {simkit.FirstPage, (*Cloud).describeGroups},
	"DescribeScalingActivities":           {simkit.Read, onGroup(describeActivities)},
	"DescribeLaunchConfigurations":        {simkit.Read, (*Cloud).describeConfigurations},
	"SetDesiredCapacity":                  {simkit.Create, onGroup(setDesiredCapacity)},
	"TerminateInstanceInAutoScalingGroup": {simkit.Delete, (*Cloud).terminateInstance},
	"SetInstanceProtection":               {simkit.Update, onGroup(setInstanceProtection)},
	"UpdateAutoScalingGroup":              {simkit.Update, onGroup(updateGroup)},
	"SuspendProcesses":                    {simkit.Update, onGroup(suspend(true))},
	"ResumeProcesses":                     {simkit.Update, onGroup(suspend(false))},
	"CreateOrUpdateTags":                  {simkit.Update, onGroup(setTags)},
	"DeleteTags":                          {simkit.Update, onGroup(deleteTags)},
}

// readForm takes what parses of a request's body.
func readForm(r *http.Request) (form url.Values, body []byte) {
	body, _ = io.ReadAll(r.Body)
	form, _ = url.ParseQuery(string(body))
	return form, body
}

// members returns one field of each member of a list.
func members(form url.Values, list, field string) (values []string) {
	for {
		key := fmt.Sprintf("%s.member.%d%s", list, len(values)+1, field)
		if !form.Has(key) {
			return values
		}
		values = append(values, form.Get(key))
	}
}

func (api) Classify(r *http.Request) simkit.Operation {
	if isEKS(r) {
		return simkit.Operation{Name: describeNodegroup, Kind: simkit.Read}
	}
	form, _ := readForm(r)
	op := simkit.Operation{Name: form.Get("Action"), Kind: cmp.Or(actions[form.Get("Action")].kind, simkit.Read)}
	if op.Kind == simkit.FirstPage && form.Has("NextToken") {
		op.Kind = simkit.LaterPage
	}
	return op
}

func (a api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	form, body := readForm(r)
	switch {
	case isEKS(r):
		a.locked(func() { a.serveEKS(w, r) })
		return
	case form.Get("Version") == ec2Version:
		a.locked(func() { a.serveEC2(w, r, form, body) })
		return
	}
	name := form.Get("Action")
	var outcome result
	var refused *refusal
	a.locked(func() {
		action, known := actions[name]
		switch refused = a.authenticate(r, body, "autoscaling"); {
		case refused != nil:
		case !known || form.Get("Version") != apiVersion:
			refused = &refusal{status: http.StatusBadRequest, Code: "InvalidAction", Message: "Could not find operation " + name}
		default:
			outcome, refused = action.do(a.Cloud, form)
		}
	})
	if refused != nil {
		refuse(w, refused)
		return
	}
	reply := struct {
		XMLName   xml.Name
		Result    *result
		RequestID string `xml:"ResponseMetadata>RequestId"`
	}{XMLName: xml.Name{Space: namespace, Local: name + "Response"}, RequestID: requestID}
	if outcome != (result{}) || name == "SetInstanceProtection" {
		outcome.XMLName.Local, reply.Result = name+"Result", &outcome
	}
	write(w, http.StatusOK, reply)
}

// WriteThrottled gives no hint, as the service gives none.
func (api) WriteThrottled(w http.ResponseWriter, _ *http.Request, _ time.Duration) {
	refuse(w, &refusal{status: http.StatusBadRequest, Code: "Throttling", Message: "Rate exceeded"})
}

func (api) WriteServerError(w http.ResponseWriter, _ *http.Request, status int) {
	refuse(w, &refusal{status: status, Type: "Receiver", Code: "InternalFailure", Message: "The request could not be processed."})
}

func refuse(w http.ResponseWriter, refused *refusal) {
	refused.Type = cmp.Or(refused.Type, "Sender")
	write(w, refused.status, struct {
		XMLName   xml.Name
		Error     *refusal
		RequestID string `xml:"RequestId"`
	}{xml.Name{Space: namespace, Local: "ErrorResponse"}, refused, requestID})
}

func write[T any](w http.ResponseWriter, status int, reply T) {
	w.Header().Set("Content-Type", "text/xml")
	w.Header().Set("X-Amzn-Requestid", requestID)
	w.WriteHeader(status)
	_ = xml.NewEncoder(w).Encode(reply)
}
