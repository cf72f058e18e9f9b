package providers_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/providers"
)

func TestKindAndHintSurviveWrapping(t *testing.T) {
	throttled := &providers.Error{Kind: providers.Throttled, Err: io.EOF, RetryAfter: time.Minute}
	for _, c := range []struct {
		err  error
		kind providers.Kind
		hint time.Duration
	}{
		{nil, "", 0},
		{io.EOF, providers.Unknown, 0},
		{context.DeadlineExceeded, providers.Unknown, 0},
		{&providers.Error{Err: io.EOF}, providers.Unknown, 0},
		{fmt.Errorf("list: %w", throttled), providers.Throttled, time.Minute},
		{errors.Join(io.EOF, throttled), providers.Throttled, time.Minute},
		{providers.Errorf(providers.Auth, "renew: %w", throttled), providers.Auth, 0},
	} {
		if kind, hint := providers.KindOf(c.err), providers.RetryAfter(c.err); kind != c.kind || hint != c.hint {
			t.Errorf("%v: got %q and %s, want %q and %s", c.err, kind, hint, c.kind, c.hint)
		}
	}
}

func TestErrorShowsItsCause(t *testing.T) {
	if err := providers.Errorf(providers.Busy, "node %d: %w", 7, io.EOF); err.Error() != "node 7: EOF" || !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
	if err := (&providers.Error{Kind: providers.Quota}); err.Error() != "quota" {
		t.Errorf("without a cause: got %v", err)
	}
}

func TestDecode(t *testing.T) {
	var spec struct {
		Boot  providers.Duration `json:"boot"`
		Stock *int               `json:"stock"`
	}
	if err := providers.Values(nil).Decode(&spec); err != nil || spec.Stock != nil {
		t.Fatalf("no values: got %+v, %v", spec, err)
	}
	err := providers.Values{"boot": []byte(`"90s"`), "stock": []byte(`0`), "other": []byte(`1`)}.Decode(&spec)
	if err != nil {
		t.Fatal(err)
	}
	if encoded, err := json.Marshal(spec); string(encoded) != `{"boot":"1m30s","stock":0}` {
		t.Errorf("got %s, %v", encoded, err)
	}
	for want, values := range map[string]providers.Values{
		"a duration such as 90s": {"boot": []byte(`"soon"`)},
		"stock":                  {"stock": []byte(`"many"`)},
		"read settings":          {"stock": []byte(`{`)},
	} {
		if err := values.Decode(&spec); providers.KindOf(err) != providers.Permanent || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a permanent error with %q", err, want)
		}
	}
}

func TestAdmit(t *testing.T) {
	if err := (providers.Account{}).Admit(t.Context()); err != nil {
		t.Errorf("without a gate: %v", err)
	}
	asked := 0
	account := providers.Account{Gate: func(context.Context) error { asked++; return io.EOF }}
	if err := account.Admit(t.Context()); !errors.Is(err, io.EOF) {
		t.Errorf("a shut gate: got %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := account.Admit(ctx); !errors.Is(err, context.Canceled) || asked != 1 {
		t.Errorf("an ended context must use no budget: got %v after %d calls of the gate", err, asked)
	}
}

func TestCapabilities(t *testing.T) {
	type can = providers.Capabilities
	var counter struct {
		providers.Provider
		providers.Withdrawer
	}
	for _, c := range []struct {
		driver providers.Driver
		opened providers.Provider
		want   can
	}{
		{providers.Driver{}, nil, can{TakesKey: true}},
		{providers.Driver{Keyless: true}, nil, can{}},
		{providers.Driver{}, counter, can{TakesKey: true, KeepsCount: true}},
		{providers.Driver{Can: &can{NamesMachines: true}}, counter, can{NamesMachines: true}},
		{providers.Driver{Can: &can{KeepsCount: true}}, counter, can{KeepsCount: true}},
		// One of our drivers, as a program may have changed it.
		{providers.Driver{Can: &can{TakesKey: true, KeepsCount: true}, Keyless: true}, nil, can{}},
	} {
		if got := c.driver.Capabilities(c.opened); got != c.want {
			t.Errorf("%+v with %T: got %+v, want %+v", c.driver, c.opened, got, c.want)
		}
	}
}
