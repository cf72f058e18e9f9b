package fakecloud_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/providertest"
	"github.com/scaler/scaler/test/rigs/fakecloud"
)

var group = providers.Group{Name: "a"}

func TestProviderSuite(t *testing.T) {
	for _, mode := range []fakecloud.Mode{fakecloud.Named, fakecloud.Keyless, fakecloud.Counting} {
		t.Run(string(mode), func(t *testing.T) {
			providertest.Run(t, func(*testing.T) providertest.Harness {
				cloud := fakecloud.New(mode)
				cloud.SetLag(5 * time.Millisecond)
				cloud.SetBootTime(10 * time.Millisecond)
				cloud.SetDeleteTime(10 * time.Millisecond)
				h := providertest.Harness{
					Driver:    cloud.Driver(),
					Account:   providers.Account{SettleTime: 10 * time.Millisecond},
					Groups:    [2]providers.Group{group, {Name: "b"}},
					Parallel:  true,
					Inventory: func(g providers.Group) []string { return cloud.Inventory(g.Name) },
					Requests:  func() int { return len(cloud.Calls("")) },
					LoseReply: func() {
						cloud.Inject(fakecloud.Fault{Ops: fakecloud.Writes(), Times: 1, After: true, Err: fakecloud.ErrLostReply})
					},
					SetStock:        func(g providers.Group, left int) providers.Group { cloud.SetStock("", left); return g },
					BreakCredential: func() { cloud.Inject(fakecloud.Fault{Err: providers.Errorf(providers.Auth, "wrong token")}) },
				}
				if mode != fakecloud.Counting {
					h.UserData = func(_ providers.Group, id string) string { return cloud.Token(id) }
				}
				return h
			})
		})
	}
}

func open(t *testing.T, mode fakecloud.Mode) (*fakecloud.Cloud, providers.Provider) {
	t.Helper()
	cloud := fakecloud.New(mode)
	provider, err := cloud.Driver().Open(providers.Account{})
	if err != nil {
		t.Fatal(err)
	}
	return cloud, provider
}

func TestHeldCalls(t *testing.T) {
	for name, c := range map[string]struct {
		fault             fakecloud.Fault
		whileHeld, atLast int
	}{
		"before its effect":    {fakecloud.Fault{Hold: true}, 0, 0},
		"after its effect":     {fakecloud.Fault{Hold: true, After: true}, 1, 1},
		"ignoring its context": {fakecloud.Fault{Hold: true, IgnoreContext: true}, 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cloud, provider := open(t, fakecloud.Named)
				script := cloud.Inject(c.fault)
				ctx, cancel := context.WithCancel(t.Context())
				go func() { _, _ = provider.Grow(ctx, group, providers.GrowStep{Key: "k", Count: 1}) }()
				synctest.Wait()
				if made := cloud.History("a").Made; script.Held() != 1 || made != c.whileHeld {
					t.Errorf("%d calls held and %d machines made", script.Held(), made)
				}
				cancel()
				synctest.Wait()
				script.Lift()
				synctest.Wait()
				if made := cloud.History("a").Made; script.Returned() != 1 || made != c.atLast {
					t.Errorf("%d calls returned and %d machines made", script.Returned(), made)
				}
			})
		})
	}
}

func TestFaultsStrikeTheCallsThatTheyChoose(t *testing.T) {
	cloud, provider := open(t, fakecloud.Named)
	cloud.Inject(fakecloud.Fault{Group: "b", Err: fakecloud.ErrLostReply})
	cloud.Inject(fakecloud.Fault{Ops: fakecloud.Writes(), Err: fakecloud.ErrLostReply})
	cloud.Inject(fakecloud.Fault{Every: 3, Times: 2, Err: fakecloud.ErrLostReply})
	var failed []int
	for i := range 10 {
		if _, err := provider.Observe(t.Context(), group, nil); err != nil {
			failed = append(failed, i)
		}
	}
	if !slices.Equal(failed, []int{2, 5}) {
		t.Fatalf("calls %v failed", failed)
	}
}

func TestListsLagAndBrokenImagesNeverBoot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud, provider := open(t, fakecloud.Named)
		expect := func(want ...providers.State) {
			t.Helper()
			seen, err := provider.Observe(t.Context(), group, nil)
			if err != nil || !slices.EqualFunc(seen.Nodes, want, func(n providers.Node, s providers.State) bool { return n.State == s }) {
				t.Fatalf("listed %+v, %v; want %v", seen.Nodes, err, want)
			}
			time.Sleep(time.Second)
		}
		cloud.SetLag(time.Second)
		cloud.SetBootTime(fakecloud.Manual)
		cloud.BreakImage("dud")
		for _, image := range []string{"good", "dud"} {
			made := providers.Group{Name: "a", Spec: providers.Values{"image": []byte(`"` + image + `"`)}}
			if _, err := provider.Grow(t.Context(), made, providers.GrowStep{Key: image, Count: 1}); err != nil {
				t.Fatal(err)
			}
		}
		ids := cloud.Inventory("a")
		expect()
		cloud.Boot(ids...)
		expect(providers.Pending, providers.Pending)
		cloud.Delete(ids[0])
		cloud.FailNodes(errors.New("no disk"), ids[1])
		expect(providers.Ready, providers.Pending)
		expect(providers.Failed)
	})
}

func TestABareDecreaseKillsTheOldest(t *testing.T) {
	cloud := fakecloud.New(fakecloud.Counting)
	ids := cloud.Add("a", 3)
	cloud.SetCount("a", 2)
	if left := cloud.Inventory("a"); !slices.Equal(left, ids[1:]) {
		t.Fatalf("%v are left of %v", left, ids)
	}
}

func TestTemplates(t *testing.T) {
	cloud, provider := open(t, fakecloud.Named)
	cloud.SetTemplate(providers.Template{InstanceType: "large", GPU: 2})
	large := providers.Group{Name: "a", Spec: providers.Values{"instanceType": []byte(`"large"`)}}
	if template, err := provider.(providers.Templater).Template(t.Context(), large); err != nil || template.GPU != 2 {
		t.Fatal(template, err)
	}
}
