package hetzner_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/sim/hcloud"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

func TestOffIsStoppedOnlyOnceTheCreationIsOver(t *testing.T) {
	r := newRig(t)
	r.SetBootTime(9 * time.Minute)
	id := r.grow(1, "")[0]
	for range 3 { // initializing, off and starting
		r.expectStates(providers.Pending)
		r.restart()
		r.Age(3 * time.Minute)
	}
	r.expectStates(providers.Ready)

	reads := r.count(simkit.Read)
	r.Edit(id, func(s *hcloud.Server) { s.Status = "off" })
	r.FailAction(id, hcloud.Doom{Command: "start_server", Code: "resource_unavailable"})
	r.expectStates(providers.Stopped)
	r.expect("further reads of actions", r.count(simkit.Read), reads)
	r.Age(time.Hour)
	r.restart()
	r.expectStates(providers.Stopped)
}

func TestAFailedActionShowsWithItsCauseAlsoAfterACrash(t *testing.T) {
	for doom, want := range map[hcloud.Doom]providers.Kind{
		{Command: "create_server", Code: "resource_unavailable"}: providers.OutOfStock,
		{Command: "start_server", Code: "placement_error"}:       providers.OutOfStock,
		{Command: "create_server", Code: "action_failed"}:        providers.Transient,
		{Command: "attach_to_network", Code: "ip_not_available"}: providers.Transient,
	} {
		t.Run(doom.Command+" "+doom.Code, func(t *testing.T) {
			r := newRig(t)
			r.AddNamed(hcloud.Networks, "private")
			r.set(`{"networks": ["private"]}`)
			r.DoomNext(doom)
			r.grow(2, "")
			// Others' failures push this one off the first page.
			stranger := r.AddServer(hcloud.Server{})
			for range 60 {
				r.FailAction(stranger, doom)
			}
			r.restart()
			dud := r.expectStates(providers.Failed, providers.Ready)[0]
			r.expectKind(dud.Err, want)
			r.remove(dud.ID, "")
			r.expectStates(providers.Ready)
		})
	}
}

func TestAServerThatVanishesWithItsFailureShowsUntilItIsRemoved(t *testing.T) {
	r := newRig(t)
	r.SetQuirks(hcloud.Quirks{LateSoldOut: true, FailedVanish: true})
	r.SetStock(web, 0)
	id := r.grow(1, "")[0]
	for range 2 {
		r.expectKind(r.expectStates(providers.Failed)[0].Err, providers.OutOfStock)
	}
	r.remove(id, "")
	r.expectStates()
}

func TestClusterNamesKeepInstallationsApart(t *testing.T) {
	r := newRig(t)
	own := map[string]string{"": r.AddOutside(web, 1)[0]}
	use := func(cluster string) {
		r.account.Values["clusterName"] = []byte(`"` + cluster + `"`)
		r.restart()
	}
	for _, cluster := range []string{"prod", "test"} {
		use(cluster)
		own[cluster] = r.grow(1, "")[0]
	}
	for cluster, id := range own {
		use(cluster)
		r.expect("the server of "+cluster, r.expectStates(providers.Ready)[0].ID, id)
		for _, other := range own {
			if other != id {
				r.remove(other, "")
			}
		}
	}
	r.expect("servers", len(r.Servers()), 3)
}

func TestShiftingPagesHideNoServer(t *testing.T) {
	r := newRig(t)
	r.SetPageSize(3)
	existing := r.AddOutside(web, 7)
	shift := sync.OnceFunc(func() {
		r.DeleteOutside(web, existing[0])
		r.AddOutside(web, 1)
	})
	r.SetHook(func(call simkit.Call, _ simkit.Moment) {
		if call.Kind == simkit.LaterPage {
			shift()
		}
	})
	var listed []string
	for _, node := range r.nodes() {
		listed = append(listed, node.ID)
	}
	r.expect("servers", listed, r.Inventory(web))
}

func TestGroupsShareOneList(t *testing.T) {
	r := newRig(t)
	groups := []string{"a", "b", "c", "d", "e", "f"}
	var waiting, done sync.WaitGroup
	r.account.Gate = func(context.Context) error {
		waiting.Wait()
		return nil
	}
	r.restart()
	waiting.Add(len(groups))
	for _, group := range groups {
		id := r.AddOutside(group, 1)[0]
		// A caller asks for Done only once it is in the queue.
		ctx := &watchedContext{Context: context.Background(), asked: sync.OnceFunc(waiting.Done)}
		done.Go(func() {
			seen, err := r.provider.Observe(ctx, providers.Group{Name: group}, nil)
			if err != nil || len(seen.Nodes) != 1 || seen.Nodes[0].ID != id {
				t.Errorf("%s has %v (%v), want %s", group, seen.Nodes, err, id)
			}
		})
	}
	done.Wait()
	r.expect("requests", r.count(simkit.Any), 1)
}

type watchedContext struct {
	context.Context
	asked func()
}

func (c *watchedContext) Done() <-chan struct{} {
	c.asked()
	return c.Context.Done()
}

func TestAReplyThatIsNoListIsNotAnEmptyGroup(t *testing.T) {
	r := newRig(t)
	for _, body := range []string{`{}`, `{"servers": []}`, `<html>`, `{"servers": [{}], "meta": {"pagination": {"page": 1}}}`} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, body)
		}))
		t.Cleanup(server.Close)
		r.account.Endpoint = server.URL
		r.restart()
		_, err := r.provider.Observe(t.Context(), r.group, nil)
		r.expectKind(err, providers.Transient)
	}
}

func TestProtectedAndLockedServersAreNotDeleted(t *testing.T) {
	r := newRig(t)
	r.SetQuirks(hcloud.Quirks{LockedWhileCreated: true})
	r.SetBootTime(time.Hour)
	id := r.grow(1, "")[0]
	r.remove(id, providers.Busy)
	r.Age(time.Hour)
	r.Protect(web, id, true)
	r.expect("protected", r.nodes()[0].Protected, true)
	r.remove(id, providers.Transient)
	r.Protect(web, id, false)
	r.remove("0"+id, "")
	r.expect("deletes", r.count(simkit.Delete), 0)
	r.remove(id, "")
	r.expect("still there", slices.Contains(r.Inventory(web), id), false)
}
