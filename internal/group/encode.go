package group

import (
	"encoding/json"
	"slices"

	"github.com/scaler/scaler/internal/base/jsonout"
	"github.com/scaler/scaler/pkg/events"
)

// usualNodeBytes is about what a node takes in a record. An open request takes twice that, and a result three times.
const usualNodeBytes = 256

// AppendTo is Encode into a buffer that can be used again, and several times as fast. Nodes, open requests and results
// are most of a record, so their usual forms are written out here; everything else goes through encoding/json.
// A test holds this file to the structs.
func (r *Record) AppendTo(out []byte) ([]byte, error) {
	rest := *r
	rest.Nodes, rest.Open, rest.Outbox = nil, nil, nil
	head, err := json.Marshal(&rest)
	if err != nil {
		return nil, err
	}
	out = slices.Grow(out, usualNodeBytes*(len(r.Nodes)+2*len(r.Open)+3*len(r.Outbox)))
	e := encoder{}
	b := append(jsonout.Buffer(out), head[:len(head)-1]...)
	if len(r.Nodes) > 0 {
		b = jsonout.List(b, `,"nodes":`, r.Nodes, e.node)
	}
	if len(r.Open) > 0 {
		b = jsonout.List(b, `,"open":`, r.Open, e.open)
	}
	if len(r.Outbox) > 0 {
		b = jsonout.List(b, `,"outbox":`, r.Outbox, e.outgoing)
	}
	return b.Raw("}"), e.err
}

// encoder remembers an error, after which its output is of no use.
type encoder struct{ err error }

func (e *encoder) check(encoded []byte, err error) jsonout.Buffer {
	if err != nil {
		e.err = err
	}
	return encoded
}

// atRest reports whether the node has only the fields that the encoder writes out.
func (n *Node) atRest() bool {
	return n.For == 0 && n.Source == "" && len(n.Watchers)+len(n.Protections)+len(n.Retire) == 0 &&
		!n.Lowered && !n.Named && !n.NeverReady && !n.Dud && !n.Guarded && !n.Replaced && !n.Recovered && !n.Successor &&
		n.Missing.IsZero() && n.Unready.IsZero() && n.Refused.IsZero() && n.Undrain.IsZero() && n.Accepted.IsZero() &&
		n.Drain == Draining{} && n.Removal == Tries{}
}

func (e *encoder) node(b jsonout.Buffer, node **Node) jsonout.Buffer {
	n := *node
	if !n.atRest() {
		return append(b, e.check(json.Marshal(n))...)
	}
	return b.Text(`{"id":`, n.ID).OptionalText(`,"name":`, n.Name).OptionalText(`,"providerID":`, n.ProviderID).
		OptionalTexts(`,"addresses":`, n.Addresses).OptionalText(`,"zone":`, n.Zone).
		OptionalText(`,"instanceType":`, n.InstanceType).OptionalTime(`,"createdAt":`, n.CreatedAt).
		OptionalText(`,"state":`, string(n.State)).Int(`,"epoch":`, n.Epoch).OptionalText(`,"spec":`, n.Spec).
		OptionalText(`,"use":`, string(n.Use)).OptionalTime(`,"since":`, n.Since).OptionalUint(`,"holder":`, uint64(n.Holder)).
		OptionalTime(`,"unlisted":`, n.Unlisted).Raw("}")
}

func (e *encoder) open(b jsonout.Buffer, open **Open) jsonout.Buffer {
	o := *open
	if len(o.Removed) > 0 || o.Left != 0 || o.Verdict != (Cause{}) {
		return append(b, e.check(json.Marshal(o))...)
	}
	return beginWithKey(b, o.Key).OptionalText(`,"id":`, o.ID).OptionalText(`,"source":`, o.Source).
		Text(`,"action":`, string(o.Action)).Uint(`,"sequence":`, o.Sequence).OptionalTime(`,"stored":`, o.Stored).
		Text(`,"fingerprint":`, o.Fingerprint).OptionalText(`,"traceParent":`, o.TraceParent).
		OptionalTime(`,"deadline":`, o.Deadline).OptionalBool(`,"fixed":`, o.Fixed).
		Uint(`,"serial":`, o.Serial).OptionalText(`,"direction":`, string(o.Direction)).
		OptionalUint(`,"holder":`, uint64(o.Holder)).OptionalBool(`,"atomic":`, o.Atomic).
		OptionalInt(`,"want":`, o.Want).OptionalInt(`,"asked":`, o.Asked).OptionalInt(`,"count":`, o.Count).
		OptionalBool(`,"queued":`, o.Queued).OptionalInt(`,"before":`, o.Before).OptionalInt(`,"vacated":`, o.Vacated).
		OptionalInt(`,"shed":`, o.Shed).OptionalBool(`,"changed":`, o.Changed).
		Int(`,"targetBefore":`, o.TargetBefore).Int(`,"targetAfter":`, o.TargetAfter).
		OptionalTexts(`,"added":`, o.Added).OptionalInt(`,"removedCount":`, o.RemovedCount).
		OptionalInt(`,"attempts":`, o.Attempts).OptionalInt(`,"failures":`, o.Failures).OptionalText(`,"told":`, o.Told).Raw("}")
}

func (e *encoder) outgoing(b jsonout.Buffer, o *Outgoing) jsonout.Buffer {
	return e.check(o.Result.AppendJSON(beginWithKey(b, o.Key).Raw(`,"result":`))).
		OptionalTime(`,"stored":`, o.Stored).OptionalTime(`,"time":`, o.Time).OptionalText(`,"traceParent":`, o.TraceParent).Raw("}")
}

func beginWithKey(b jsonout.Buffer, key events.Key) jsonout.Buffer {
	return b.Text(`{"key":{"group":`, key.Group).Text(`,"source":`, key.Source).Text(`,"id":`, key.ID).Raw("}")
}
