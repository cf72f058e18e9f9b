package records

import (
	"bytes"
	"cmp"
	"maps"
	"math/bits"
	"slices"

	"github.com/scaler/scaler/internal/base/jsonout"
	"github.com/scaler/scaler/internal/base/packed"
	"github.com/scaler/scaler/internal/status"
)

// A save sends the rows that have changed lately, in the document itself. Once carrying them along has cost more than
// a page would, they become one, together with the newest pages, for as long as those are no larger in powers of two.
// So there are few pages, and a row is written again only a few times however long the table is.
const (
	// Under minPageBytes a page is not worth its message, and pageCost is what one costs beside its bytes.
	minPageBytes = 1 << 10
	pageCost     = 16 << 10
	// A page of fullPageBytes is left alone until the table is stale, so that a small change cannot set off a large merge.
	fullPageBytes = 128 << 10
)

// table is one of a document's tables, as its writer keeps it.
type table struct {
	name status.TableName
	// size is that of all rows, and last the highest number that any has had.
	size int
	last uint64
	// recent has the rows that are in the document itself.
	recent  []*row
	changed bool
	// carried is the bytes that saves have repeated since the last page.
	carried int
	pages   []page
}

type row struct {
	number uint64
	// data is nil once the row is taken away.
	data []byte
	// changed is since the last save.
	recent, changed bool
}

type page struct {
	status.Page
	rows []*row
	size int
	// upTo is the highest number that this page or an older one may have.
	upTo uint64
}

// rewrite is what a save does to a table's pages: it writes one, unless body is nil, in place of some others.
type rewrite struct {
	table *table
	page  status.Page
	body  *[]byte
	old   []page
	// whole is set if no earlier page is left.
	whole bool
}

// loadTable also returns the rows that there are, in order.
func loadTable(name status.TableName, fetched *status.Fetched) (t *table, present []*row) {
	t, byNumber := &table{name: name}, map[uint64]*row{}
	lay := func(stored status.Rows) (rows []*row, size int) {
		for _, number := range slices.Sorted(maps.Keys(stored)) {
			r := cmp.Or(byNumber[number], &row{number: number})
			if r.data = stored[number]; string(r.data) == "null" {
				r.data = nil
			}
			byNumber[number], rows, size, t.last = r, append(rows, r), size+len(stored[number]), max(t.last, number)
		}
		return rows, size
	}
	for _, stored := range fetched.Tables[name].Pages {
		rows, size := lay(fetched.Pages[stored.ID])
		t.pages = append(t.pages, page{stored, rows, size, t.last})
	}
	recent, _ := lay(fetched.Tables[name].Rows)
	t.bringUp(recent...)
	for _, number := range slices.Sorted(maps.Keys(byNumber)) {
		if r := byNumber[number]; r.data != nil {
			present, t.size = append(present, r), t.size+len(r.data)
		}
	}
	return t, present
}

// add returns a new row, which is to be set.
func (t *table) add() *row {
	t.last++
	return &row{number: t.last}
}

// set writes a row, or takes it away for nil.
func (t *table) set(r *row, data []byte) {
	if bytes.Equal(r.data, data) {
		return
	}
	t.size += len(data) - len(r.data)
	if r.data = append(r.data[:0], data...); data == nil {
		r.data = nil
	}
	r.changed, t.changed = true, true
	t.bringUp(r)
}

// bringUp has the document carry rows.
func (t *table) bringUp(rows ...*row) {
	for _, r := range rows {
		if !r.recent {
			r.recent, t.recent = true, append(t.recent, r)
		}
	}
}

// prune forgets the rows that are taken away and that no page has.
func (t *table) prune() {
	t.recent = slices.DeleteFunc(t.recent, func(r *row) bool {
		return r.data == nil && (len(t.pages) == 0 || r.number > t.pages[len(t.pages)-1].upTo)
	})
}

// settle is called once for each save. It returns what that does to the pages, if anything. PartSize is the most that
// one message holds.
func (t *table) settle(partSize int, newID func() string) *rewrite {
	t.prune()
	size, paged := 0, 0
	for _, r := range t.recent {
		sent := len(`"12345":,`) + len(r.encoded())
		if size += sent; !r.changed {
			t.carried += sent
		}
		r.changed = false
	}
	for _, p := range t.pages {
		paged += p.size
	}
	t.changed = false
	stale := paged > 2*t.size
	if !stale && size <= partSize/8 && (size < minPageBytes || t.carried < pageCost+size) {
		return nil
	}

	keep := len(t.pages)
	joins := func(p page) bool { return p.size < fullPageBytes && bits.Len(uint(p.size)) <= bits.Len(uint(size)) }
	for ; keep > 0 && (stale || joins(t.pages[keep-1])); keep-- {
		size += t.pages[keep-1].size
		t.bringUp(t.pages[keep-1].rows...)
	}
	change := &rewrite{table: t, old: slices.Clone(t.pages[keep:]), whole: keep == 0}
	t.pages, t.carried = slices.Delete(t.pages, keep, len(t.pages)), 0
	if t.prune(); change.whole && t.size < minPageBytes {
		return change
	}
	change.body = scratch.Get().(*[]byte)
	*change.body = t.appendRecent((*change.body)[:0])
	change.page = status.Page{ID: newID(), Parts: (len(*change.body) + partSize - 1) / partSize}
	written := page{Page: change.page, rows: t.recent, upTo: t.last}
	for _, r := range t.recent {
		r.recent, written.size = false, written.size+len(r.encoded())
	}
	t.pages, t.recent = append(t.pages, written), nil
	return change
}

var null = []byte("null")

func (r *row) encoded() []byte {
	if r.data == nil {
		return null
	}
	return r.data
}

// appendTo writes the table as a member of the document's tables. Rows are joined as they are: encoding/json would
// scan each again, at every save that carries it.
func (t *table) appendTo(out jsonout.Buffer) []byte {
	out = out.Text("", string(t.name)).Raw(":{")
	if len(t.pages) > 0 {
		out = jsonout.List(out, `"pages":`, t.pages, func(out jsonout.Buffer, p *page) jsonout.Buffer {
			return out.Text(`{"id":`, p.ID).Int(`,"parts":`, p.Parts).Raw("}")
		}).Raw(",")
	}
	return t.appendRecent(out.Raw(`"rows":`)).Raw("}")
}

func (t *table) appendRecent(out jsonout.Buffer) jsonout.Buffer {
	from, size := len(out), 0
	for _, r := range t.recent {
		size += len(`"12345":,`) + len(r.encoded())
	}
	out = slices.Grow(out, size).Raw("{")
	for i, r := range t.recent {
		if i > 0 {
			out = out.Raw(",")
		}
		out = append(out.Uint(`"`, r.number).Raw(`":`), r.encoded()...)
	}
	return packed.Tail(out.Raw("}"), from)
}
