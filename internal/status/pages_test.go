package status_test

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/test/rigs/storetest"
)

func putPage(t *testing.T, s *store.Store, id string, parts ...string) {
	t.Helper()
	for n, part := range parts {
		_, err := s.Put(t.Context(), store.Pages, status.Page{ID: id}.Subject("g", status.Nodes, n), []byte(part), 0)
		storetest.Must(t, err)
	}
}

func putNodes(t *testing.T, s *store.Store, table string) {
	t.Helper()
	put(t, s, "g", `{"format":2,"version":1,"group":"g","account":"dev","tables":{"nodes":`+table+`}}`)
}

// pageReads returns a function that counts the pages' parts that were asked for since it was last called.
func pageReads(t *testing.T, s *store.Store) func() int {
	gets, err := s.Conn.SubscribeSync("$JS.API.STREAM.MSG.GET." + s.StateStream())
	storetest.Must(t, err)
	return func() (n int) {
		storetest.Must(t, s.Conn.Flush())
		for get, err := gets.NextMsg(0); err == nil; get, err = gets.NextMsg(0) {
			n += bytes.Count(get.Data, []byte(s.Subject(store.Pages, "")))
		}
		return n
	}
}

func TestOnlyNewPagesOfTheWantedTablesAreRead(t *testing.T) {
	t.Parallel()
	_, s := storetest.Start(t)
	reader, reads := status.NewReader(s), pageReads(t, s)
	follower := reader.Follow(nil, status.Nodes)
	expect := func(wantNodes string, wantReads int) {
		t.Helper()
		groups, err := follower.List(t.Context())
		storetest.Must(t, err)
		nodes := ""
		for _, node := range groups[0].Nodes {
			nodes += node.ID
		}
		if n := reads(); nodes != wantNodes || n != wantReads {
			t.Errorf("got the nodes %q from %d parts, want %q from %d", nodes, n, wantNodes, wantReads)
		}
	}
	putPage(t, s, "p", `{"10":{"id":"c"},"2":{"i`, `d":"b"},"1":{"id":"a"}}`)
	putNodes(t, s, `{"pages":[{"id":"p","parts":2}]}`)
	expect("abc", 2)
	putPage(t, s, "q", `{"1":null,"2":{"id":"B"}}`)
	putNodes(t, s, `{"pages":[{"id":"p","parts":2},{"id":"q","parts":1}],"rows":{"10":null,"11":{"id":"d"}}}`)
	expect("Bd", 1)

	_, err := reader.Stored(t.Context(), "g", status.Requests)
	if n := reads(); err != nil || n != 0 {
		t.Errorf("reading the requests took %d parts: %v", n, err)
	}
}

// overtaken has a newer document replace the group's before the first page is read.
type overtaken struct {
	*store.Store
	replace func()
}

func (o overtaken) Load(ctx context.Context, kind store.Kind, name string) (store.Record, error) {
	if kind == store.Pages {
		o.replace()
	}
	return o.Store.Load(ctx, kind, name)
}

func TestAMissingPage(t *testing.T) {
	t.Parallel()
	_, s := storetest.Start(t)
	putNodes(t, s, `{"pages":[{"id":"deleted","parts":1}]}`)
	if _, err := status.Fetch(t.Context(), s, "g", nil, status.Nodes); !errors.Is(err, status.ErrDamaged) {
		t.Errorf("under the document that names it, it gave %v", err)
	}
	putPage(t, s, "p", `{"1":{"id":"a"}}`)
	replace := sync.OnceFunc(func() { putNodes(t, s, `{"pages":[{"id":"p","parts":1}]}`) })
	if f, err := status.Fetch(t.Context(), overtaken{s, replace}, "g", nil, status.Nodes); err != nil || len(f.Rows(status.Nodes)) != 1 {
		t.Errorf("under a newer document, it gave %+v: %v", f, err)
	}
}
