package metal_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/packethost/packngo"

	"github.com/scaler/scaler/test/rigs/sim/metal"
)

// start returns a simulator and the SDK's own device service for it.
func start(t *testing.T) (*metal.Cloud, packngo.DeviceService) {
	t.Helper()
	t.Parallel()
	cloud, err := metal.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cloud.Close)
	client, err := packngo.NewClientWithBaseURL("test", cloud.Token(), nil, cloud.URL()+"/")
	if err != nil {
		t.Fatal(err)
	}
	return cloud, client.Devices
}

func wantStatus(t *testing.T, want int) func(*packngo.Response, error) {
	return func(response *packngo.Response, err error) {
		t.Helper()
		if response == nil || response.StatusCode != want {
			t.Fatalf("got %v, want HTTP %d", err, want)
		}
	}
}

func TestLifeOfADevice(t *testing.T) {
	cloud, devices := start(t)
	cloud.SetBootTime(time.Hour)
	cloud.SetDeleteTime(time.Hour)
	made, _, err := devices.Create(&packngo.DeviceCreateRequest{
		ProjectID: metal.ProjectID, Metro: "sv", Plan: "c3.small.x86", OS: "ubuntu_22_04", UserData: "join", Tags: metal.Tags("pool"),
	})
	if err != nil || made.State != "queued" || made.UserData != "join" || made.RootPassword == "" {
		t.Fatal(made, err)
	}
	wantState := func(want string) {
		t.Helper()
		if d, _, err := devices.Get(made.ID, nil); err != nil || d.State != want {
			t.Fatalf("got %v, %v; want state %s", d, err, want)
		}
	}
	cloud.EndQueue()
	wantState("provisioning")
	wantStatus(t, http.StatusUnprocessableEntity)(devices.Delete(made.ID, true))
	cloud.EndBoots()
	wantState("active")
	wantStatus(t, http.StatusNoContent)(devices.Delete(made.ID, false))
	wantState("deprovisioning")
	if history := cloud.History("pool"); len(cloud.Inventory("pool")) != 0 || history.Peak != 1 || !slices.Equal(history.Deleted, []string{made.ID}) {
		t.Errorf("wrong history: %+v", history)
	}
}

func TestSDKFollowsPagesOfTen(t *testing.T) {
	cloud, devices := start(t)
	cloud.AddOutside("pool", 25)
	cloud.AddOutside("other", 5)
	cloud.SetListLag(time.Hour)
	cloud.AddOutside("pool", 1)
	listed, _, err := devices.List(metal.ProjectID, new(packngo.ListOptions).Filter("tag", "k8s-nodepool-pool"))
	if pages := len(cloud.Calls()); err != nil || len(listed) != 25 || pages != 3 {
		t.Errorf("got %d devices in %d pages, %v; want 25 in 3", len(listed), pages, err)
	}
}

func TestQuirksAndRefusals(t *testing.T) {
	cloud, devices := start(t)
	ids := cloud.AddOutside("pool", 2)
	gone, locked := ids[0], ids[1]
	cloud.DeleteOutside("pool", gone)
	cloud.Protect("pool", locked, true)
	wantStatus(t, http.StatusNotFound)(devices.Delete(gone, false))
	wantStatus(t, http.StatusUnprocessableEntity)(devices.Delete(locked, true))
	cloud.SetQuirks(metal.Quirks{GoneStatus: http.StatusForbidden, LockedStatus: http.StatusForbidden, ForceDeletes: true})
	wantStatus(t, http.StatusForbidden)(devices.Delete(gone, false))
	wantStatus(t, http.StatusForbidden)(devices.Delete(locked, false))
	wantStatus(t, http.StatusNoContent)(devices.Delete(locked, true))
	cloud.Revoke()
	wantStatus(t, http.StatusUnauthorized)(devices.Delete(locked, false))
}
