package events

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/cloudevents/sdk-go/v2/binding"
	sdk "github.com/cloudevents/sdk-go/v2/event"
	sdkhttp "github.com/cloudevents/sdk-go/v2/protocol/http"
)

// fullResult has every field set.
func fullResult() Result {
	nodes := []Node{{ID: "i-9", Name: "gpu-9", ProviderID: "p.i-9", Addresses: []string{"192.0.2.9"}, Zone: "z", Group: "spot", InstanceType: "big", CreatedAt: nine}}
	return Result{
		ID: "job 1", Source: "/ci", Group: "gpu", Action: Claim, Sequence: 41, Fingerprint: "9f2c", Outcome: Failed,
		Reason: OutOfStock, Message: "1 of 2 <nodes>", DryRun: true, Changed: true, TargetBefore: 3, TargetAfter: 4, Attempts: 5,
		AddedCount: 1, RemovedCount: 1, Added: nodes, Removed: nodes, Nodes: nodes, NodeCount: 1, ExpiresAt: nine,
		Request: json.RawMessage(addTwo), Time: nine, TraceParent: trace,
	}
}

func encode(t testing.TB, value interface{ Encode() ([]byte, error) }) []byte {
	t.Helper()
	data, err := value.Encode()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func readWithSDK(t *testing.T, data []byte) sdk.Event {
	t.Helper()
	var event sdk.Event
	if err := errors.Join(json.Unmarshal(data, &event), event.Validate()); err != nil {
		t.Fatalf("%s: %v", data, err)
	}
	return event
}

func TestResultSurvivesTheSDK(t *testing.T) {
	want := fullResult()
	ours := encode(t, want)
	event := readWithSDK(t, ours)
	if event.Type() != "scale.request.failed" || event.Subject() != "gpu" || !event.Time().Equal(nine) ||
		event.Extensions()["traceparent"] != trace || event.Extensions()["formatversion"] != int32(1) {
		t.Errorf("the SDK reads %s", event)
	}
	// Binary mode turns every attribute into a string.
	event.SetExtension("formatversion", "1")
	theirs, err := json.Marshal(event)
	if err != nil {
		t.Fatal(err)
	}
	for _, data := range [][]byte{ours, theirs} {
		if got, err := DecodeResult(data); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s reads as %+v, %v", data, got, err)
		}
	}
}

func TestEventSurvivesTheSDK(t *testing.T) {
	want := Event{Kind: Retrying, Group: "gpu", Target: 2, ID: "a", Source: "s", Reason: Quota, Attempt: 2, NextTry: nine, Time: nine}
	event := readWithSDK(t, encode(t, want))
	if event.Type() != "scale.event.retrying" || event.ID() == readWithSDK(t, encode(t, want)).ID() {
		t.Errorf("the SDK reads %s", event)
	}
	data, err := json.Marshal(event)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := DecodeEvent(data); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%s reads as %+v, %v", data, got, err)
	}
}

func TestRequestsFromTheSDK(t *testing.T) {
	want := Request{ID: "job 1", Source: "/ci/main", Action: Add, Count: 2, Deadline: nine}
	// The SDK writes bytes as data_base64.
	for _, data := range []any{Request{Action: Add, Count: 2}, []byte(addTwo)} {
		event := sdk.New()
		event.SetID(want.ID)
		event.SetSource(want.Source)
		event.SetType("com.example.scale")
		event.SetExtension("expirytime", nine)
		event.SetExtension("traceparent", trace)
		if err := event.SetData(sdk.ApplicationJSON, data); err != nil {
			t.Fatal(err)
		}
		for mode, request := range map[string]*http.Request{"structured": {Header: http.Header{}}, "binary": {Header: http.Header{}}} {
			ctx := binding.WithForceBinary(t.Context())
			if mode == "structured" {
				ctx = binding.WithForceStructured(t.Context())
			}
			if err := sdkhttp.WriteRequest(ctx, binding.ToMessage(&event), request); err != nil {
				t.Fatal(err)
			}
			body, err := io.ReadAll(request.Body)
			if err != nil || (request.Header.Get("Ce-Id") != "") != (mode == "binary") {
				t.Fatalf("%s: the SDK wrote %v, %v", mode, request.Header, err)
			}
			e := DefaultNamespace.Decode(Message{Subject: gpuSubject, Header: request.Header, Body: body})
			if e.Err != nil || !reflect.DeepEqual(e.Request, want) || e.TraceParent != trace {
				t.Errorf("%s %s reads as %+v", mode, body, e)
			}
		}
	}
}

func TestResultIDsAreStableAndDistinct(t *testing.T) {
	seen := map[string]bool{}
	for _, r := range []Result{
		{Group: "g", Source: "a.b", ID: "c"}, {Group: "g", Source: "a", ID: "b.c"}, {Group: "h", Source: "a", ID: "b.c"},
		{Group: "h", Source: "a", ID: "b.c", Sequence: 9},
	} {
		data := encode(t, r)
		id := readWithSDK(t, data).ID()
		if seen[id] || !bytes.Equal(data, encode(t, r)) {
			t.Errorf("%+v has the id %s", r, id)
		}
		seen[id] = true
	}
}

func TestResultLists(t *testing.T) {
	if data := string(encode(t, Result{Outcome: Completed})); !strings.Contains(data, `"added":[],"removed":[],"request"`) {
		t.Errorf("got %s", data)
	}
	many := make([]Node, 300)
	r, err := DecodeResult(encode(t, Result{Outcome: Completed, Added: many, AddedCount: 300, Removed: many, Nodes: many}))
	if err != nil || len(r.Added) != 200 || len(r.Removed) != 200 || len(r.Nodes) != 200 || r.AddedCount != 300 {
		t.Errorf("got %d, %d and %d nodes, %v", len(r.Added), len(r.Removed), len(r.Nodes), err)
	}
}

func TestUnreadableResultsAndEvents(t *testing.T) {
	for data, newer := range map[string]bool{
		`{"formatversion":2,"type":"scale.request.failed","data":{"outcome":"failed"}}`: true,
		`{"time":5,"data":[],"formatversion":"2"}`:                                      true,
		`{"formatversion":1,"type":"scale.request.failed"}`:                             false,
		`{"formatversion":1,"type":"scale.request.failed","data":{}}`:                   false,
		`{"formatversion":1,"type":"other","data":{"outcome":"failed"}}`:                false,
		`null`: false, `junk`: false, ``: false,
	} {
		_, resultErr := DecodeResult([]byte(data))
		_, eventErr := DecodeEvent([]byte(data))
		for _, err := range []error{resultErr, eventErr} {
			if err == nil || errors.Is(err, ErrNewerFormat) != newer {
				t.Errorf("%s: got %v", data, err)
			}
		}
	}
}

func BenchmarkResultEncode(b *testing.B) {
	r := Result{
		ID: "job-812", Source: "web", Group: "gpu", Action: Add, Fingerprint: "0123456789abcdef", Outcome: Completed, Message: "added 1 node",
		Added: []Node{{ID: "i-9", Name: "gpu-9", ProviderID: "p.i-9", CreatedAt: nine}}, Removed: []Node{}, Request: json.RawMessage(addTwo),
	}
	for name, write := range map[string]func() ([]byte, error){
		"by hand":       func() ([]byte, error) { return r.AppendJSON(make([]byte, 0, 512)) },
		"encoding-json": func() ([]byte, error) { return json.Marshal(&r) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := write(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
