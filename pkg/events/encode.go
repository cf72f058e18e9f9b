package events

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/scaler/scaler/internal/base/jsonout"
)

// AppendJSON appends the JSON that encoding/json would give r, several times as fast, but with empty lists for null.
// It fails only if r.Request is not JSON.
//
// It is written by hand because that saves over 3% of all the CPU that a request takes in a burst.
// BenchmarkResultEncode compares the two.
func (r *Result) AppendJSON(out []byte) ([]byte, error) {
	b := jsonout.Buffer(out).Text(`{"id":`, r.ID).Text(`,"source":`, r.Source).Text(`,"group":`, r.Group).
		Text(`,"action":`, string(r.Action)).Uint(`,"sequence":`, r.Sequence).Text(`,"fingerprint":`, r.Fingerprint).
		Text(`,"outcome":`, string(r.Outcome)).OptionalText(`,"reason":`, string(r.Reason)).Text(`,"message":`, r.Message).
		OptionalBool(`,"dryRun":`, r.DryRun).Bool(`,"changed":`, r.Changed).
		Int(`,"targetBefore":`, r.TargetBefore).Int(`,"targetAfter":`, r.TargetAfter).Int(`,"attempts":`, r.Attempts).
		Int(`,"addedCount":`, r.AddedCount).Int(`,"removedCount":`, r.RemovedCount)
	b = jsonout.List(b, `,"added":`, r.Added, appendNode)
	b = jsonout.List(b, `,"removed":`, r.Removed, appendNode)
	if r.Nodes != nil {
		b = jsonout.List(b, `,"nodes":`, r.Nodes, appendNode)
	}
	b = b.OptionalInt(`,"nodeCount":`, r.NodeCount).OptionalTime(`,"expiresAt":`, r.ExpiresAt).Raw(`,"request":`)
	if len(r.Request) == 0 {
		return b.Raw("null}"), nil
	}
	compacted := bytes.NewBuffer(b)
	if err := json.Compact(compacted, r.Request); err != nil {
		return nil, fmt.Errorf("the request that result %s repeats is not JSON: %w", quote(r.ID), err)
	}
	return append(compacted.Bytes(), '}'), nil
}

func appendNode(b jsonout.Buffer, n *Node) jsonout.Buffer {
	return b.Text(`{"id":`, n.ID).OptionalText(`,"name":`, n.Name).OptionalText(`,"providerID":`, n.ProviderID).
		OptionalTexts(`,"addresses":`, n.Addresses).OptionalText(`,"zone":`, n.Zone).
		OptionalText(`,"instanceType":`, n.InstanceType).OptionalTime(`,"createdAt":`, n.CreatedAt).OptionalText(`,"group":`, n.Group).Raw("}")
}
