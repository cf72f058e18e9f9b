package events

import (
	"strings"
	"time"

	"github.com/scaler/scaler/internal/base/jsonout"
)

// MarshalJSON writes the canonical form of r: keys in a fixed order, labels sorted, zero values left out except the size or count
// that the action needs, durations like "1h30m" and times in UTC. It does not validate.
//
// Stored fingerprints are hashes of these bytes, so the form never changes. That, and not speed, is why encoding/json
// does not write it: it escapes other characters.
func (r Request) MarshalJSON() ([]byte, error) {
	return r.canonical(), nil
}

func (r *Request) canonical() []byte {
	const usualSyntaxBytes = 80
	out := make(jsonout.Buffer, 0, usualSyntaxBytes+len(r.ID)+len(r.Source)+len(r.Name)+len(r.Reason))
	out = append(out, '{')
	for rest := r.written(); rest != 0; rest &= rest - 1 {
		if len(out) > 1 {
			out = append(out, ',')
		}
		field := rest & -rest
		out = out.Text("", field.name()).Raw(":")
		out = r.appendValue(out, field)
	}
	return append(out, '}')
}

func (r *Request) appendValue(out jsonout.Buffer, field fields) jsonout.Buffer {
	switch field {
	case fieldID:
		return out.Text("", r.ID)
	case fieldSource:
		return out.Text("", r.Source)
	case fieldAction:
		return out.Text("", string(r.Action))
	case fieldSize:
		return out.Int("", r.Size)
	case fieldCount:
		return out.Int("", r.Count)
	case fieldNodes:
		return out.Texts("", r.Nodes)
	case fieldName:
		return out.Text("", r.Name)
	case fieldTTL:
		return appendDuration(out, r.TTL)
	case fieldUntil:
		return out.Time("", r.Until.UTC())
	case fieldRequest:
		return out.Text("", r.Request)
	case fieldDirection:
		return out.Text("", string(r.Direction))
	case fieldReason:
		return out.Text("", r.Reason)
	case fieldTimeout:
		return appendDuration(out, r.Timeout)
	case fieldDeadline:
		return out.Time("", r.Deadline.UTC())
	case fieldOwner:
		return out.Text("", r.Owner)
	case fieldPool:
		return out.Text("", r.Pool)
	case fieldLabels:
		return appendLabels(out, r.Labels)
	default: // The switches are written only when they are on.
		return append(out, "true"...)
	}
}

func appendDuration(out jsonout.Buffer, d time.Duration) jsonout.Buffer {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	return out.Text("", strings.Replace(text, "h0m", "h", 1))
}
