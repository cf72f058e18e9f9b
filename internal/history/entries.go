package history

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"iter"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
)

// Query picks entries. An empty field matches everything.
type Query struct {
	Scope
	// Node is an id or a name. Source also matches the entries that are by it. Claim is a name or SOURCE/NAME.
	Node, Source, Claim string
}

// Item holds either an entry or a gap.
type Item struct {
	Entry *events.HistoryEntry
	Gap   *events.HistoryGap
}

// errNamed means that a name was first met at the end of its node's life, whose earlier entries have only the id.
var errNamed = errors.New("the node's id is known now")

// Entries yields each group's entries in the order of their decisions, and its gaps in their places. A pool's members
// are merged by time. An error ends it.
func (r *Reader) Entries(ctx context.Context, query Query) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		var tables []status.TableName
		if query.Node != "" {
			tables = append(tables, status.Nodes)
		}
		err := r.eachMachineBooks(ctx, query.Scope, tables, func(books []*book) error {
			return query.merge(ctx, books, func(item Item) bool { return yield(item, nil) })
		})
		if err != nil && !errors.Is(err, errEnough) {
			yield(Item{}, err)
		}
	}
}

// merge searches the first book, and weaves in what the others have.
func (q Query) merge(ctx context.Context, books []*book, yield func(Item) bool) error {
	if len(books) == 0 {
		return nil
	}
	var othersErr error
	next, stop := iter.Pull(func(yield func(Item) bool) { othersErr = q.merge(ctx, books[1:], yield) })
	defer stop()
	other, more := next()
	yieldOthers := func(while func() bool) bool {
		for ; more && while(); other, more = next() {
			if !yield(other) {
				return false
			}
		}
		return othersErr == nil
	}
	s := &search{Query: q, book: books[0], own: confinement(q.Viewer, books[0].record.Rules), yield: func(item Item) bool {
		return yieldOthers(func() bool { return other.time().Before(item.time()) }) && yield(item)
	}}
	err := s.run(ctx)
	if err == nil && !yieldOthers(func() bool { return true }) {
		err = errEnough
	}
	return cmp.Or(othersErr, err)
}

func (i Item) time() time.Time {
	if i.Gap != nil {
		return i.Gap.From
	}
	return i.Entry.Time
}

// search is a query of one group.
type search struct {
	Query
	*book
	own   string
	yield func(Item) bool
	// ids are those that Node may stand for. A line that has none of the needles has no entry that matches.
	ids     []string
	needles [][]byte
	// found is set once an entry has been yielded, and lastGap is the end of the last gap that was.
	found   bool
	lastGap time.Time
}

func (s *search) run(ctx context.Context) error {
	switch {
	case s.Node != "":
		s.follow(s.Node)
		for _, node := range s.record.Nodes {
			if node.Name == s.Node {
				s.follow(node.ID)
			}
		}
	case s.pool != "" && s.Claim == "":
		s.needles = [][]byte{needle(s.pool)}
	case s.Claim != "":
		s.needles = [][]byte{needle(s.Claim[strings.LastIndexByte(s.Claim, '/')+1:])}
	default:
		s.needles = [][]byte{sourceNeedle(s.Source, s.own)}
	}
	wanted := func(text []byte) bool {
		return slices.ContainsFunc(s.needles, func(needle []byte) bool { return bytes.Contains(text, needle) })
	}
	// An entry may be much older than its line, so Until ends nothing.
	err := errNamed
	for errors.Is(err, errNamed) {
		err = s.scan(ctx, s.Since, func(run []byte) error { return decodeRun(s.book, run, wanted, s.entry) }, s.gap)
	}
	return err
}

func (s *search) follow(id string) {
	s.ids, s.needles = append(s.ids, id), append(s.needles, needle(id))
}

func (s *search) entry(e *events.HistoryEntry) error {
	if !s.covers(e.Pool) {
		return nil
	}
	if s.Node != "" && !slices.Contains(s.ids, e.Node) {
		if e.Name != s.Node {
			return nil
		}
		if s.follow(e.Node); e.Kind == events.ChangeRemoved && !s.found {
			return errNamed
		}
	}
	concerns := func(source string) bool { return matches(source, e.Source) || matches(source, e.By) }
	ofClaim := s.Claim == "" || e.Claim == s.Claim || e.Claim != "" && e.Source+"/"+e.Claim == s.Claim
	if e.Time.Before(s.Since) || s.endsBy(e.Time) || !ofClaim || !concerns(s.Source) || !concerns(s.own) {
		return nil
	}
	e.Group, s.found = s.group, true
	return s.send(Item{Entry: e})
}

func (s *search) gap(g gap) error {
	if g.sizesOnly || s.endsBy(g.From) || !g.To.After(s.lastGap) {
		return nil
	}
	s.lastGap = g.To
	return s.send(Item{Gap: &g.HistoryGap})
}

func (s *search) send(item Item) error {
	if !s.yield(item) {
		return errEnough
	}
	return nil
}

var neverEscaped = regexp.MustCompile(`^[\w .:/@=+-]+$`)

// needle is in any JSON that has text as a string. It is empty if encoders may differ on that.
// It has no opening quote, since a search is quickest for a rare first byte.
func needle(text string) []byte {
	if !neverEscaped.MatchString(text) {
		return nil
	}
	return []byte(text + `"`)
}

// sourceNeedle is the needle of the first of some sources that has only one spelling.
func sourceNeedle(sources ...string) []byte {
	for _, source := range sources {
		if source != "" && events.Token(source) == source {
			return needle(source)
		}
	}
	return nil
}
