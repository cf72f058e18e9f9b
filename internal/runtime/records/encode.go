package records

import (
	"encoding/json"

	"github.com/scaler/scaler/internal/base/jsonout"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// Each request of a burst makes a row as an open request, one as a result, and one for each node. With encoding/json
// those would take 18 µs, not 3, of about 120 in all (BenchmarkRowsOfARequest), so their usual forms are written out here.
// A test holds this file to the structs.

func appendJSON[R any](b jsonout.Buffer, value R) ([]byte, error) {
	data, err := json.Marshal(value)
	return append(b, data...), err
}

func (r nodeRow) appendTo(b jsonout.Buffer) ([]byte, error) {
	n := r.Private
	usual := n.Source == "" && len(n.Watchers)+len(n.Protections)+len(n.Retire) == 0 && !n.Guarded && !r.Protected && !r.Surplus &&
		n.Missing.IsZero() && n.Unready.IsZero() && n.Refused.IsZero() && n.Undrain.IsZero() && n.Accepted.IsZero() &&
		n.Drain == fleet.Drain{} && n.Removal == turn.Tries{} && n.CheckIn == "" && r.CheckIn == "" && len(n.Tokens) == 0 &&
		n.Ailing.IsZero() && !n.Sick && !r.Unhealthy && !n.Aged && !r.Aged && n.Strikes == 0 && r.Until.IsZero() && r.Labels == nil && r.Group == "" && r.Pool == "" && n.Story == fleet.Story{Stretch: n.Stretch, Price: n.Price}
	if !usual {
		return appendJSON(b, r)
	}
	b = b.Text(`{"id":`, r.ID).OptionalText(`,"name":`, r.Name).OptionalText(`,"providerID":`, r.ProviderID).
		OptionalTexts(`,"addresses":`, r.Addresses).OptionalText(`,"zone":`, r.Zone).OptionalText(`,"instanceType":`, r.InstanceType).
		OptionalTime(`,"createdAt":`, r.CreatedAt).Text(`,"state":`, r.State).Int(`,"epoch":`, r.Epoch).Text(`,"use":`, r.Use).
		OptionalText(`,"claim":`, r.Claim).OptionalText(`,"source":`, r.Source).Text(`,"health":`, string(r.Health)).
		OptionalUint(`,"claimID":`, r.ClaimID).OptionalBool(`,"reserved":`, r.Reserved).OptionalBool(`,"neverReady":`, r.NeverReady).
		OptionalTime(`,"since":`, r.Since)
	if r.Price != 0 {
		b = b.Float(`,"price":`, r.Price)
	}
	return b.Text(`,"private":{"state":`, string(n.State)).OptionalBool(`,"neverReady":`, n.NeverReady).OptionalTime(`,"unlisted":`, n.Unlisted).
		OptionalTime(`,"firstSeen":`, n.FirstSeen).Text(`,"phase":`, string(n.Phase)).OptionalText(`,"reason":`, string(n.Reason)).OptionalTime(`,"since":`, n.Since).
		OptionalUint(`,"holder":`, uint64(n.Holder)).OptionalBool(`,"used":`, n.Used).OptionalBool(`,"wasHeld":`, n.WasHeld).
		Int(`,"epoch":`, n.Epoch).OptionalText(`,"spec":`, n.Spec).OptionalUint(`,"for":`, n.For).Raw("}}"), nil
}

func (r requestRow) appendTo(b jsonout.Buffer) ([]byte, error) {
	o, out := r.Private.Open, r.Private.Outgoing
	if r.Request.Request != nil || (out == nil && (o == nil || len(o.Removed) > 0 || o.Left != 0 || o.Verdict != turn.Cause{})) {
		return appendJSON(b, r)
	}
	b = b.Text(`{"id":`, r.ID).Text(`,"source":`, r.Source).Text(`,"action":`, string(r.Action)).Uint(`,"sequence":`, r.Sequence).
		Text(`,"waitingFor":`, r.WaitingFor).Int(`,"attempts":`, r.Attempts).OptionalTime(`,"deadline":`, r.Deadline).
		Text(`,"stage":`, string(r.Stage)).Time(`,"stored":`, r.Stored).Text(`,"fingerprint":`, r.Fingerprint).
		OptionalInt(`,"wanted":`, r.Wanted).OptionalInt(`,"added":`, r.Added).OptionalText(`,"reason":`, string(r.Reason)).OptionalText(`,"message":`, r.Message)
	if out != nil {
		result, err := out.Result.AppendJSON(appendKey(b.Raw(`,"private":{"outgoing":`), out.Key).Raw(`,"result":`))
		return jsonout.Buffer(result).OptionalTime(`,"stored":`, out.Stored).OptionalTime(`,"time":`, out.Time).
			OptionalText(`,"traceParent":`, out.TraceParent).Raw("}}}"), err
	}
	return appendKey(b.Raw(`,"private":{"open":`), o.Key).OptionalText(`,"id":`, o.SpelledID).OptionalText(`,"source":`, o.SpelledSource).
		Text(`,"action":`, string(o.Action)).Uint(`,"sequence":`, o.Sequence).OptionalTime(`,"stored":`, o.Stored).
		Text(`,"fingerprint":`, o.Fingerprint).OptionalText(`,"traceParent":`, o.TraceParent).
		OptionalTime(`,"deadline":`, o.Deadline).OptionalBool(`,"fixed":`, o.Fixed).Uint(`,"serial":`, o.Serial).
		OptionalText(`,"direction":`, string(o.Direction)).OptionalUint(`,"holder":`, uint64(o.Holder)).OptionalBool(`,"atomic":`, o.Atomic).
		OptionalInt(`,"want":`, o.Want).OptionalInt(`,"asked":`, o.Asked).OptionalInt(`,"count":`, o.Count).OptionalBool(`,"queued":`, o.Queued).
		OptionalInt(`,"before":`, o.Before).OptionalInt(`,"vacated":`, o.Vacated).OptionalInt(`,"shed":`, o.Shed).OptionalBool(`,"changed":`, o.Changed).
		Int(`,"targetBefore":`, o.TargetBefore).Int(`,"targetAfter":`, o.TargetAfter).OptionalTexts(`,"added":`, o.Added).
		OptionalInt(`,"removedCount":`, o.RemovedCount).OptionalInt(`,"attempts":`, o.Attempts).OptionalInt(`,"failures":`, o.Failures).
		OptionalText(`,"told":`, o.Told).Raw("}}}"), nil
}

func appendKey(b jsonout.Buffer, key events.Key) jsonout.Buffer {
	return b.Text(`{"key":{"group":`, key.Group).Text(`,"source":`, key.Source).Text(`,"id":`, key.ID).Raw("}")
}
