package group

import (
	"encoding/json"
	"strconv"
	"time"
)

// AppendTo is Encode into a buffer that can be used again, and several times as fast. Nodes are most of a record and
// most of them are at rest, so those are written out here; everything else goes through encoding/json.
func (r *Record) AppendTo(out []byte) ([]byte, error) {
	rest := *r
	rest.Nodes = nil
	head, err := json.Marshal(&rest)
	if err != nil || len(r.Nodes) == 0 {
		return append(out, head...), err
	}
	out = append(append(out, head[:len(head)-1]...), `,"nodes":[`...)
	for _, node := range r.Nodes {
		if node.atRest() {
			out = node.appendTo(out)
		} else if encoded, err := json.Marshal(node); err == nil {
			out = append(out, encoded...)
		} else {
			return nil, err
		}
		out = append(out, ',')
	}
	return append(out[:len(out)-1], "]}"...), nil
}

// atRest reports whether the node has only the fields that appendTo writes. A test holds both to the struct.
func (n *Node) atRest() bool {
	return n.For == 0 && len(n.Watchers)+len(n.Protections)+len(n.Retire) == 0 &&
		!(n.Lowered || n.Named || n.NeverReady || n.Dud || n.Guarded || n.Replaced || n.Recovered) &&
		n.Missing.IsZero() && n.Unready.IsZero() && n.Refused.IsZero() && n.Undrain.IsZero() && n.Accepted.IsZero() && n.Drain == Draining{} && n.Removal == Tries{}
}

func (n *Node) appendTo(out []byte) []byte {
	out = appendString(append(out, `{"id":`...), n.ID)
	out = appendText(out, `,"name":`, n.Name)
	out = appendText(out, `,"providerID":`, n.ProviderID)
	if len(n.Addresses) > 0 {
		out = append(out, `,"addresses":[`...)
		for _, address := range n.Addresses {
			out = append(appendString(out, address), ',')
		}
		out[len(out)-1] = ']'
	}
	out = appendText(out, `,"zone":`, n.Zone)
	out = appendText(out, `,"instanceType":`, n.InstanceType)
	out = appendTime(out, `,"createdAt":"`, n.CreatedAt)
	out = appendText(out, `,"state":`, string(n.State))
	out = strconv.AppendInt(append(out, `,"epoch":`...), int64(n.Epoch), 10)
	out = appendText(out, `,"spec":`, n.Spec)
	out = appendText(out, `,"use":`, string(n.Use))
	out = appendTime(out, `,"since":"`, n.Since)
	if n.Holder != theBase {
		out = strconv.AppendUint(append(out, `,"holder":`...), uint64(n.Holder), 10)
	}
	return append(appendTime(out, `,"unlisted":"`, n.Unlisted), '}')
}

func appendTime(out []byte, key string, t time.Time) []byte {
	// A year that JSON cannot hold would make the record unreadable.
	if t.IsZero() || t.Year() < 0 || t.Year() > 9999 {
		return out
	}
	return append(t.AppendFormat(append(out, key...), time.RFC3339Nano), '"')
}

func appendText(out []byte, key, text string) []byte {
	if text == "" {
		return out
	}
	return appendString(append(out, key...), text)
}

func appendString(out []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			// Any string encodes.
			escaped, _ := json.Marshal(text)
			return append(out, escaped...)
		}
	}
	return append(append(append(out, '"'), text...), '"')
}
