package ec2

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

const (
	apiVersion = "2016-11-15"
	namespace  = "http://ec2.amazonaws.com/doc/" + apiVersion + "/"
	requestID  = "00000000-0000-4000-8000-000000000000"
)

// api speaks EC2's query protocol: a form in, XML out.
type api struct{ *Cloud }

// set is a list, which is written even when it is empty.
type set[T any] struct {
	Items []T `xml:"item"`
}

// reply has the fields of every action's reply.
type reply struct {
	XMLName      xml.Name
	RequestID    string               `xml:"requestId"`
	FleetID      string               `xml:"fleetId,omitempty"`
	Launched     *set[launchedXML]    `xml:"fleetInstanceSet"`
	Errors       *set[launchErrorXML] `xml:"errorSet"`
	Reservations *set[reservationXML] `xml:"reservationSet"`
	Terminating  *set[terminatingXML] `xml:"instancesSet"`
	Versions     *set[versionXML]     `xml:"launchTemplateVersionSet"`
	Types        *set[typeXML]        `xml:"instanceTypeSet"`
	Subnets      *set[subnetXML]      `xml:"subnetSet"`
	Prices       *set[priceXML]       `xml:"spotPriceHistorySet"`
	NextToken    string               `xml:"nextToken,omitempty"`
}

type refusal struct {
	status        int
	Code, Message string
}

func invalid(code, format string, args ...any) *refusal {
	return &refusal{http.StatusBadRequest, code, fmt.Sprintf(format, args...)}
}

var throttled = &refusal{http.StatusServiceUnavailable, "RequestLimitExceeded", "Request limit exceeded."}

var actions = map[string]struct {
	kind simkit.Kind
	do   func(*Cloud, url.Values) (reply, *refusal)
}{
	"CreateFleet":                    {simkit.Create, (*Cloud).createFleet},
	"TerminateInstances":             {simkit.Delete, (*Cloud).terminateInstances},
	"DescribeInstances":              {simkit.FirstPage, (*Cloud).describeInstances},
	"DescribeLaunchTemplateVersions": {simkit.Read, (*Cloud).describeVersions},
	"DescribeInstanceTypes":          {simkit.Read, (*Cloud).describeTypes},
	"DescribeSubnets":                {simkit.Read, (*Cloud).describeSubnets},
	"DescribeSpotPriceHistory":       {simkit.Read, (*Cloud).describePrices},
}

// readForm takes what parses of a request's body.
func readForm(r *http.Request) (form url.Values, body []byte) {
	body, _ = io.ReadAll(r.Body)
	form, _ = url.ParseQuery(string(body))
	return form, body
}

// texts returns a list of strings.
func texts(form url.Values, list string) (values []string) {
	for i := 1; form.Has(fmt.Sprint(list, ".", i)); i++ {
		values = append(values, form.Get(fmt.Sprint(list, ".", i)))
	}
	return values
}

// structs returns a list of structures, each as a form of its own.
func structs(form url.Values, list string) (members []url.Values) {
	for {
		member, prefix := url.Values{}, fmt.Sprint(list, ".", len(members)+1, ".")
		for key, value := range form {
			if field, found := strings.CutPrefix(key, prefix); found {
				member[field] = value
			}
		}
		if len(member) == 0 {
			return members
		}
		members = append(members, member)
	}
}

func (api) Classify(r *http.Request) simkit.Operation {
	form, _ := readForm(r)
	op := simkit.Operation{Name: form.Get("Action"), Kind: cmp.Or(actions[form.Get("Action")].kind, simkit.Read)}
	switch {
	case op.Kind != simkit.FirstPage:
	case form.Get("Filter.1.Name") == "instance-id":
		op.Kind = simkit.Read
	case form.Has("NextToken"):
		op.Kind = simkit.LaterPage
	}
	return op
}

func (a api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	form, body := readForm(r)
	name := form.Get("Action")
	var answer reply
	var refused *refusal
	a.locked(func() {
		switch action, known := actions[name]; {
		case a.revoked || !signed(r, body, "ec2"):
			refused = &refusal{http.StatusUnauthorized, "AuthFailure", "AWS was not able to validate the provided access credentials"}
		case !known || form.Get("Version") != apiVersion:
			refused = invalid("InvalidAction", "The action %s is not valid for this web service.", name)
		case !a.draw(name, 1):
			refused = throttled
		case a.denied[name]:
			refused = &refusal{http.StatusForbidden, "UnauthorizedOperation", "You are not authorized to perform: ec2:" + name}
		default:
			answer, refused = action.do(a.Cloud, form)
		}
	})
	if refused != nil {
		refuse(w, refused)
		return
	}
	answer.XMLName, answer.RequestID = xml.Name{Space: namespace, Local: name + "Response"}, requestID
	write(w, http.StatusOK, answer)
}

// WriteThrottled gives no hint, as the service gives none.
func (api) WriteThrottled(w http.ResponseWriter, _ *http.Request, _ time.Duration) {
	refuse(w, throttled)
}

func (api) WriteServerError(w http.ResponseWriter, _ *http.Request, status int) {
	refuse(w, &refusal{status, "InternalError", "An internal error has occurred"})
}

func refuse(w http.ResponseWriter, refused *refusal) {
	write(w, refused.status, struct {
		XMLName   xml.Name `xml:"Response"`
		Error     *refusal `xml:"Errors>Error"`
		RequestID string
	}{Error: refused, RequestID: requestID})
}

func write[T any](w http.ResponseWriter, status int, reply T) {
	w.Header().Set("Content-Type", "text/xml")
	w.WriteHeader(status)
	_ = xml.NewEncoder(w).Encode(reply)
}
