package events

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// ContentType is the media type of an encoded [Result] or [Event].
const ContentType = "application/cloudevents+json"

// ErrNewerFormat marks a result or an event that a later version of scaler wrote in a form that this one cannot read.
var ErrNewerFormat = errors.New("written in a newer format")

const (
	formatVersion = 1
	// The types are the same in every namespace.
	resultTypePrefix = "scale.request."
	eventTypePrefix  = "scale.event."
)

// cloudEvent is a CloudEvent in structured mode, as scaler writes it.
type cloudEvent[Data Result | Event] struct {
	SpecVersion     string    `json:"specversion"`
	ID              string    `json:"id"`
	Source          string    `json:"source"`
	Type            string    `json:"type"`
	Subject         string    `json:"subject"`
	Time            time.Time `json:"time,omitzero"`
	DataContentType string    `json:"datacontenttype"`
	TraceParent     string    `json:"traceparent,omitempty"`
	// FormatVersion may come back as a string from a relay that used binary mode.
	FormatVersion json.Number `json:"formatversion"`
	Data          *Data       `json:"data"`
}

// Encode writes r as a structured CloudEvent. The same result always gives the same bytes.
func (r Result) Encode() ([]byte, error) {
	r.Added, r.Removed = listed(r.Added), listed(r.Removed)
	if r.Nodes != nil {
		r.Nodes = listed(r.Nodes)
	}
	if len(r.Request) == 0 {
		r.Request = nil
	}
	key := NewKey(r.Group, r.Source, r.ID)
	return cloudEvent[Result]{
		// The sequence keeps the id unique when a key is used again after its result has left the stream.
		ID:          key.String() + "." + strconv.FormatUint(r.Sequence, 10),
		Type:        resultTypePrefix + string(r.Outcome),
		Subject:     key.Group,
		Time:        r.Time,
		TraceParent: r.TraceParent,
		Data:        &r,
	}.encode()
}

// DecodeResult reads what [Result.Encode] wrote. For a later format the error wraps [ErrNewerFormat].
func DecodeResult(data []byte) (Result, error) {
	event, err := decodeCloudEvent[Result](data, resultTypePrefix)
	if err != nil {
		return Result{}, fmt.Errorf("read result: %w", err)
	}
	r := *event.Data
	if r.Outcome != Completed && r.Outcome != Failed {
		return Result{}, fmt.Errorf("read result: unknown outcome %s", quote(string(r.Outcome)))
	}
	r.Time, r.TraceParent = event.Time, event.TraceParent
	return r, nil
}

// Encode writes e as a structured CloudEvent with a new id.
func (e Event) Encode() ([]byte, error) {
	return cloudEvent[Event]{
		ID:      rand.Text(),
		Type:    eventTypePrefix + string(e.Kind),
		Subject: groupToken(e.Group),
		Time:    e.Time,
		Data:    &e,
	}.encode()
}

// DecodeEvent reads what [Event.Encode] wrote. For a later format the error wraps [ErrNewerFormat].
func DecodeEvent(data []byte) (Event, error) {
	event, err := decodeCloudEvent[Event](data, eventTypePrefix)
	if err != nil {
		return Event{}, fmt.Errorf("read event: %w", err)
	}
	e := *event.Data
	e.Time = event.Time
	return e, nil
}

// listed returns nodes as a result lists them: never null, and no more than MaxListedNodes.
func listed(nodes []Node) []Node {
	if nodes == nil {
		return []Node{}
	}
	return nodes[:min(len(nodes), MaxListedNodes)]
}

func (c cloudEvent[Data]) encode() ([]byte, error) {
	const usualBytes = 768
	c.SpecVersion, c.Source, c.DataContentType = "1.0", "scaler", "application/json"
	c.FormatVersion = json.Number(strconv.Itoa(formatVersion))
	c.Time = c.Time.UTC()

	out := bytes.NewBuffer(make([]byte, 0, usualBytes))
	encoder := json.NewEncoder(out)
	// Escaping for HTML could make the echoed request six times its size.
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(&c); err != nil {
		return nil, fmt.Errorf("encode %s: %w", c.Type, err)
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), nil
}

func decodeCloudEvent[Data Result | Event](data []byte, typePrefix string) (cloudEvent[Data], error) {
	var c cloudEvent[Data]
	err := json.Unmarshal(data, &c)
	if err != nil {
		// A newer format may not fit these types at all, and must still be told from garbage.
		var only struct {
			FormatVersion json.Number `json:"formatversion"`
		}
		if json.Unmarshal(data, &only) == nil {
			c.FormatVersion = only.FormatVersion
		}
	}
	if version, err := c.FormatVersion.Int64(); err == nil && version > formatVersion {
		return c, fmt.Errorf("%w: version %d, and this program reads up to %d", ErrNewerFormat, version, formatVersion)
	}
	switch {
	case err != nil:
		return c, err
	case !strings.HasPrefix(c.Type, typePrefix):
		return c, fmt.Errorf("the CloudEvent's type is %s, not %s*", quote(c.Type), typePrefix)
	case c.Data == nil:
		return c, errNoData
	}
	return c, nil
}
