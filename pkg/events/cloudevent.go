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

	"github.com/scaler/scaler/internal/base/jsonout"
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

// cloudEvent is what is read of a CloudEvent in structured mode.
type cloudEvent[Data Result | Event] struct {
	Type        string    `json:"type"`
	Time        time.Time `json:"time"`
	TraceParent string    `json:"traceparent"`
	// FormatVersion may come back as a string from a relay that used binary mode.
	FormatVersion json.Number `json:"formatversion"`
	Data          *Data       `json:"data"`
}

// beginCloudEvent writes the attributes. The data and a closing brace are to follow.
func beginCloudEvent(id, kind, subject string, at time.Time, traceParent string) jsonout.Buffer {
	const usualBytes = 896
	return make(jsonout.Buffer, 0, usualBytes).Text(`{"specversion":"1.0","id":`, id).Text(`,"source":"scaler","type":`, kind).
		Text(`,"subject":`, subject).OptionalTime(`,"time":`, at.UTC()).Raw(`,"datacontenttype":"application/json"`).
		OptionalText(`,"traceparent":`, traceParent).Int(`,"formatversion":`, formatVersion).Raw(`,"data":`)
}

// Encode writes r as a structured CloudEvent. The same result always gives the same bytes.
func (r Result) Encode() ([]byte, error) {
	r.Added, r.Removed, r.Nodes = listed(r.Added), listed(r.Removed), listed(r.Nodes)
	key := NewKey(r.Group, r.Source, r.ID)
	// The sequence keeps the id unique when a key is used again after its result has left the stream.
	id := key.String() + "." + strconv.FormatUint(r.Sequence, 10)
	out, err := r.AppendJSON(beginCloudEvent(id, resultTypePrefix+string(r.Outcome), key.Group, r.Time, r.TraceParent))
	if err != nil {
		return nil, err
	}
	return append(out, '}'), nil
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
	out := bytes.NewBuffer(beginCloudEvent(rand.Text(), eventTypePrefix+string(e.Kind), groupToken(e.Group), e.Time, ""))
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(&e); err != nil {
		return nil, fmt.Errorf("encode a %s event: %w", e.Kind, err)
	}
	return append(bytes.TrimSuffix(out.Bytes(), []byte("\n")), '}'), nil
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

func listed(nodes []Node) []Node { return nodes[:min(len(nodes), MaxListedNodes)] }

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
