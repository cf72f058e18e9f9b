package events

import (
	"net/url"
	"strings"
)

// headers are those of a message's headers that mean something to scaler.
type headers struct {
	contentType, messageID, traceParent                        header
	ceSpecVersion, ceID, ceSource, ceExpiryTime, ceTraceParent header
}

type header struct{ name, value string }

func readHeaders(all map[string][]string) headers {
	var h headers
	for name, values := range all {
		slot := h.slot(name)
		if slot == nil || len(values) == 0 {
			continue
		}
		// Of two spellings of one name every worker must pick the same, whatever the order of the map.
		if name > slot.name {
			*slot = header{name, strings.TrimSpace(values[0])}
		}
	}
	return h
}

func (h *headers) slot(name string) *header {
	switch strings.ToLower(name) {
	case "content-type":
		return &h.contentType
	case "nats-msg-id":
		return &h.messageID
	case "traceparent":
		return &h.traceParent
	case "ce-specversion":
		return &h.ceSpecVersion
	case "ce-id":
		return &h.ceID
	case "ce-source":
		return &h.ceSource
	case "ce-expirytime":
		return &h.ceExpiryTime
	case "ce-traceparent":
		return &h.ceTraceParent
	}
	return nil
}

// attribute decodes a ce- header: out of its quotes, then percent-decoded once. Some SDKs do not encode at all,
// so a value with a stray '%' stays as it is.
func (h header) attribute() string {
	value := h.value
	if len(value) >= 2 && value[0] == '"' && value[len(value)-1] == '"' {
		value = quotedPairs.Replace(value[1 : len(value)-1])
	}
	if decoded, err := url.PathUnescape(value); err == nil {
		return decoded
	}
	return value
}

var quotedPairs = strings.NewReplacer(`\"`, `"`, `\\`, `\`)

// firstTraceParent returns the first valid candidate. A broken trace is no reason to refuse a request.
func firstTraceParent(candidates ...string) string {
	for _, candidate := range candidates {
		if isTraceParent(candidate) {
			return candidate
		}
	}
	return ""
}

// isTraceParent checks the W3C form: version, trace id, parent id and flags in lower-case hex.
func isTraceParent(s string) bool {
	if len(s) != 55 || s[2] != '-' || s[35] != '-' || s[52] != '-' {
		return false
	}
	version, trace, parent, flags := s[:2], s[3:35], s[36:52], s[53:]
	return isLowerHex(version) && isLowerHex(trace) && isLowerHex(parent) && isLowerHex(flags) &&
		version != "ff" && strings.Trim(trace, "0") != "" && strings.Trim(parent, "0") != ""
}
