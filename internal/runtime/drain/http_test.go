package drain_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/scaler/scaler/internal/config/hook"
	"github.com/scaler/scaler/internal/runtime/drain"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/storetest"
)

const consent = `{"status":"drained"}`

func question(action events.DrainAction) events.DrainRequest {
	return events.DrainRequest{Action: action, Group: "g", Node: events.Node{ID: "i-9", Name: "ci-9", Addresses: []string{"127.0.0.1"}}}
}

// expect checks for consent or, given a fault, for an error that has it and no secret.
func expect(t *testing.T, reply events.DrainReply, err error, fault string) {
	t.Helper()
	if (reply.Status == events.Drained) != (fault == "") || (err == nil) != (fault == "") ||
		(err != nil && (!strings.Contains(err.Error(), fault) || strings.Contains(err.Error(), "s3cret"))) {
		t.Errorf("got %q and %v, want the fault %q", reply.Status, err, fault)
	}
}

func TestDrainsByHTTP(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request events.DrainRequest
		body, _ := io.ReadAll(r.Body)
		if _, password, _ := r.BasicAuth(); json.Unmarshal(body, &request) != nil || request.Node.ID != "i-9" || password != "s3cret" ||
			r.Method != http.MethodPost || r.Header.Get("Content-Type") != "application/json" {
			t.Errorf("got %s %v %s", r.Method, r.Header, body)
		}
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/good", http.StatusTemporaryRedirect)
		case "/broken":
			w.WriteHeader(http.StatusInternalServerError)
		case "/empty":
			return
		case "/large":
			_, _ = io.WriteString(w, strings.Repeat(" ", 64<<10))
		case "/cut":
			panic(http.ErrAbortHandler)
		case "/hung":
			<-r.Context().Done()
		}
		_, _ = io.WriteString(w, consent)
	}))
	defer server.Close()
	post := func(path string, action events.DrainAction) (events.DrainReply, error) {
		url, err := hook.ParseURL(strings.Replace(server.URL, "127.0.0.1", "me:s3cret@{{node.address}}", 1) + path + "?key=s3cret")
		storetest.Must(t, err)
		return drain.Post(t.Context(), url, question(action), 0)
	}
	for path, fault := range map[string]string{
		"/good": "", "/moved": "no redirect", "/broken": "answered 500", "/empty": "is not {", "/large": "64 KiB", "/cut": "no answer", "/hung": "too long",
	} {
		reply, err := post(path, events.Drain)
		expect(t, reply, err, fault)
	}
	for path, heard := range map[string]bool{"/empty": true, "/broken": false, "/cut": false} {
		if _, err := post(path, events.Undrain); (err == nil) != heard {
			t.Errorf("an undrain at %s gave %v", path, err)
		}
	}
}
