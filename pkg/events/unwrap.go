package events

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/scaler/scaler/internal/base/jsonout"
)

var (
	errBatch    = errors.New("a batch of CloudEvents is not accepted; send one request a message")
	errNoData   = errors.New(`the CloudEvent has no "data"`)
	errTwoDatas = errors.New(`give the CloudEvent "data" or "data_base64", not both`)
	errNotJSON  = errors.New("is not valid JSON")
)

// attributes are what a request takes from the CloudEvent around it.
type attributes struct{ id, source, expiryTime, traceParent string }

// readBody finds the message's encoding and reads the request in it, as far as it can.
func readBody(body string, h *headers) (Request, attributes, error) {
	contentType := strings.ToLower(h.contentType.value)
	if strings.HasPrefix(contentType, "application/cloudevents-batch") {
		return Request{}, attributes{}, errBatch
	}
	structured := strings.HasPrefix(contentType, "application/cloudevents")
	if !structured && h.ceSpecVersion.value != "" {
		r, err := parseRequest(body)
		return r, attributes{
			id:          h.ceID.attribute(),
			source:      h.ceSource.attribute(),
			expiryTime:  h.ceExpiryTime.attribute(),
			traceParent: h.ceTraceParent.attribute(),
		}, err
	}

	var buffer [usualMembers]member
	members, syntaxErr := splitObject(body, buffer[:0])
	if structured || slices.ContainsFunc(members, isSpecVersion) {
		r, event, err := readStructured(members)
		return r, event, cmp.Or(syntaxErr, err)
	}
	r, err := readRequest(members)
	return r, attributes{}, cmp.Or(syntaxErr, err)
}

func isSpecVersion(m member) bool { return strings.EqualFold(m.key, "specversion") }

// readStructured reads a CloudEvent in structured mode. Attributes that scaler has no use for need only be JSON.
func readStructured(members []member) (Request, attributes, error) {
	var (
		first                                                 firstError
		id, source, expiryTime, traceParent, data, dataBase64 string
	)
	for _, m := range members {
		var slot *string
		switch strings.ToLower(m.key) {
		case "id":
			slot = &id
		case "source":
			slot = &source
		case "expirytime":
			slot = &expiryTime
		case "traceparent":
			slot = &traceParent
		case "data":
			slot = &data
		case "data_base64":
			slot = &dataBase64
		}
		if slot != &data && !isJSON(m.value) {
			first.noteIn(m.key, errNotJSON)
		}
		switch {
		case slot == nil, m.value == jsonNull:
		case *slot != "":
			first.noteIn(m.key, errRepeated)
		default:
			*slot = m.value
		}
	}

	read := func(key, value string) string {
		if value == "" {
			return ""
		}
		text, err := readName(value)
		first.noteIn(key, err)
		return text
	}
	event := attributes{id: read("id", id), source: read("source", source), expiryTime: read("expirytime", expiryTime)}
	event.traceParent = strings.Trim(traceParent, `"`)

	text, err := dataText(data, dataBase64)
	first.note(err)
	r, err := parseRequest(text)
	return r, event, cmp.Or(first.err, err)
}

func isJSON(value string) bool {
	return value[0] == '"' && jsonout.IsBare(value[1:len(value)-1]) || json.Valid([]byte(value))
}

// dataText returns the request that an event carries: as an object, as JSON in a string, or in base64.
func dataText(data, dataBase64 string) (string, error) {
	switch {
	case data != "" && dataBase64 != "":
		return data, errTwoDatas
	case dataBase64 != "":
		encoded, err := readString(dataBase64)
		if err != nil {
			return "", fmt.Errorf(`"data_base64" %w`, err)
		}
		decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n"))
		if err != nil {
			return "", fmt.Errorf(`"data_base64" is not base64: %w`, err)
		}
		return string(decoded), nil
	case data == "":
		return "", errNoData
	case data[0] == '"':
		text, err := readString(data)
		if err != nil {
			return text, fmt.Errorf(`"data" %w`, err)
		}
		return text, nil
	}
	return data, nil
}

// applyExpiry makes the event's expirytime the deadline of a request that sets no time limit of its own.
func (a attributes) applyExpiry(r *Request) error {
	if a.expiryTime == "" || r.Timeout != 0 || !r.Deadline.IsZero() {
		return nil
	}
	deadline, ok := parseTime(a.expiryTime)
	if !ok {
		return fmt.Errorf("must be %s, not %s", timeExample, quote(a.expiryTime))
	}
	r.Deadline = deadline
	return checkTime(deadline)
}
