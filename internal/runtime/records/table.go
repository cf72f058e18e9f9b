package records

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strconv"

	"github.com/scaler/scaler/internal/status"
)

// A save sends the rows that have changed lately, in the document itself. Once carrying them along has cost more than
// a page would, they become one, together with the newest pages, for as long as those are no larger in powers of two.
// So there are few pages, and a row is written again only a few times however long the table is.
const (
	// Under minPageBytes a page is not worth its message, and pageCost is what one costs beside its bytes.
	minPageBytes = 1 << 10
	pageCost     = 16 << 10
)

// table is one of a document's tables, as its writer keeps it.
type table struct {
	name status.TableName
	rows status.Rows
	// size is that of all rows, and last the highest number that any has had.
	size int
	last uint64
	// recent has the numbers that are in the document, and whether each has changed since the last save.
	recent  map[uint64]bool
	changed bool
	// carried is the bytes that saves have repeated since the last page.
	carried int
	pages   []page
}

type page struct {
	status.Page
	numbers []uint64
	size    int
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

func loadTable(name status.TableName, fetched *status.Fetched) *table {
	t := &table{name: name, rows: fetched.Rows(name), recent: map[uint64]bool{}}
	for _, stored := range fetched.Tables[name].Pages {
		p := page{Page: stored}
		for number, row := range fetched.Pages[stored.ID] {
			p.numbers, p.size, t.last = append(p.numbers, number), p.size+len(row), max(t.last, number)
		}
		p.upTo = t.last
		t.pages = append(t.pages, p)
	}
	for number := range fetched.Tables[name].Rows {
		t.recent[number], t.last = false, max(t.last, number)
	}
	for _, row := range t.rows {
		t.size += len(row)
	}
	return t
}

// set writes a row, or takes it away if it is nil.
func (t *table) set(number uint64, row json.RawMessage) {
	if bytes.Equal(t.rows[number], row) {
		return
	}
	t.size, t.last = t.size+len(row)-len(t.rows[number]), max(t.last, number)
	t.rows[number], t.recent[number], t.changed = bytes.Clone(row), true, true
	if row == nil {
		if delete(t.rows, number); !t.paged(number) {
			delete(t.recent, number)
		}
	}
}

func (t *table) paged(number uint64) bool {
	return len(t.pages) > 0 && number <= t.pages[len(t.pages)-1].upTo
}

// settle is called once for each save. It returns what that does to the pages, if anything. PartSize is the most that
// one message holds.
func (t *table) settle(partSize int, newID func() string) *rewrite {
	size, paged := 0, 0
	for number, changed := range t.recent {
		if size += t.sizeOf(number); !changed {
			t.carried += t.sizeOf(number)
		}
		t.recent[number] = false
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
	for ; keep > 0 && (stale || bits.Len(uint(t.pages[keep-1].size)) <= bits.Len(uint(size))); keep-- {
		size += t.pages[keep-1].size
	}
	change := &rewrite{table: t, old: slices.Clone(t.pages[keep:]), whole: keep == 0}
	t.pages, t.carried = t.pages[:keep], 0
	for _, p := range change.old {
		for _, number := range p.numbers {
			t.recent[number] = false
		}
	}
	maps.DeleteFunc(t.recent, func(number uint64, _ bool) bool { return t.rows[number] == nil && !t.paged(number) })
	if change.whole && t.size < minPageBytes {
		return change
	}
	change.body = scratch.Get().(*[]byte)
	*change.body = t.appendRecent((*change.body)[:0])
	change.page = status.Page{ID: newID(), Parts: (len(*change.body) + partSize - 1) / partSize}
	written := page{Page: change.page, numbers: slices.Collect(maps.Keys(t.recent)), upTo: t.last}
	for _, number := range written.numbers {
		written.size += len(t.rowOrNull(number))
	}
	t.pages = append(t.pages, written)
	clear(t.recent)
	return change
}

func (t *table) sizeOf(number uint64) int { return len(`"12345":,`) + len(t.rowOrNull(number)) }

func (t *table) rowOrNull(number uint64) json.RawMessage {
	if row := t.rows[number]; row != nil {
		return row
	}
	return json.RawMessage("null")
}

// appendTo writes the table as a member of the document's tables. Rows are joined as they are: encoding/json would
// scan each again, at every save that carries it.
func (t *table) appendTo(out []byte) []byte {
	out = append(append(append(out, '"'), t.name...), `":{`...)
	for i, p := range t.pages {
		if i == 0 {
			out = append(out, `"pages":[`...)
		}
		if out = fmt.Appendf(out, `{"id":"%s","parts":%d},`, p.ID, p.Parts); i == len(t.pages)-1 {
			out = append(out[:len(out)-1], "],"...)
		}
	}
	return append(t.appendRecent(append(out, `"rows":`...)), '}')
}

func (t *table) appendRecent(out []byte) []byte {
	out = append(out, '{')
	numbers := slices.AppendSeq(make([]uint64, 0, len(t.recent)), maps.Keys(t.recent))
	slices.Sort(numbers)
	for i, number := range numbers {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(strconv.AppendUint(append(out, '"'), number, 10), `":`...)
		out = append(out, t.rowOrNull(number)...)
	}
	return append(out, '}')
}
