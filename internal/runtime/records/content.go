package records

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"

	"github.com/scaler/scaler/internal/base/jsonout"
	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/history"
	"github.com/scaler/scaler/internal/core/shares"
	"github.com/scaler/scaler/internal/status"
)

var tableNames = []status.TableName{status.Nodes, status.Claims, status.Requests, status.Pauses, status.Removed, status.History, status.Shares, status.Settings, status.Private}

// content ties a group's books to the rows that they are stored as.
type content struct {
	books  *books.Books
	tables []*table

	nodes             binding[fleet.Node]
	claims            binding[demand.Claim]
	undecided         queue[answers.Undecided]
	open              queue[answers.Open]
	outbox            queue[answers.Outgoing]
	pauses            queue[demand.Pause]
	tombs             binding[fleet.Tomb]
	lines             queue[history.Line]
	spreads           binding[shares.Spread]
	settings, private *row
	// setup is what the row of settings was made from.
	setup setup
}

func (c *content) table(name status.TableName) *table {
	return c.tables[slices.Index(tableNames, name)]
}

// read makes the books that a document stands for.
func read(group string, fetched *status.Fetched) (*content, error) {
	b := books.New(group)
	c := &content{books: b}
	rows := map[status.TableName][]*row{}
	for _, name := range tableNames {
		t, present := loadTable(name, fetched)
		c.tables, rows[name] = append(c.tables, t), present
	}
	only := func(name status.TableName) *row { return append(rows[name], &row{number: 1})[0] }
	c.settings, c.private = only(status.Settings), only(status.Private)
	c.table(status.Settings).last, c.table(status.Private).last = 1, 1

	var errs [11]error
	private, set := restOf(b), settingsRow{}
	if fetched.Format != 0 {
		errs[0] = json.Unmarshal(c.private.data, &private)
	}
	if c.settings.data != nil {
		errs[1] = json.Unmarshal(c.settings.data, &set)
	}
	c.setup, b.Settings, b.Cloud.Templates, b.LastError = set.Private, set.Private.Settings, set.Private.Templates, private.Private.LastError
	var nodes []*fleet.Node
	var claims []*demand.Claim
	c.nodes, nodes, errs[2] = bind(load(c.table(status.Nodes), rows[status.Nodes], func(row *nodeRow) *fleet.Node {
		if row.Private != nil {
			row.Private.Node, row.Private.Stretch, row.Private.Price, row.Private.Labels = row.Node.Node, row.Since, row.Price, row.Labels
		}
		return row.Private
	}))
	c.claims, claims, errs[3] = bind(load(c.table(status.Claims), rows[status.Claims], func(row *claimRow) *demand.Claim { return row.Private }))
	c.undecided, b.Answers.Undecided, errs[4] = load(c.table(status.Requests), rows[status.Requests], func(row *requestRow) *answers.Undecided { return row.Private.Undecided })
	c.open, b.Answers.Open, errs[5] = load(c.table(status.Requests), rows[status.Requests], func(row *requestRow) *answers.Open { return row.Private.Open })
	c.outbox, b.Answers.Outbox, errs[6] = load(c.table(status.Requests), rows[status.Requests], func(row *requestRow) *answers.Outgoing { return row.Private.Outgoing })
	c.pauses, b.Demand.Pauses, errs[7] = load(c.table(status.Pauses), rows[status.Pauses], func(row *pauseRow) *demand.Pause { return row.Private })
	c.tombs, b.Fleet.Tombs, errs[8] = bind(load(c.table(status.Removed), rows[status.Removed], func(row *tombRow) *fleet.Tomb { return row.Private }))
	c.lines, b.Chronicle.Waiting, errs[9] = load(c.table(status.History), rows[status.History], func(line *history.Line) *history.Line { return line })
	c.spreads, b.Shares.All, errs[10] = bind(load(c.table(status.Shares), rows[status.Shares], func(row *spreadRow) *shares.Spread { return row.Private }))
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	b.Fleet.Load(nodes)
	b.Demand.Load(claims)
	if len(nodes) != fetched.Size || slices.Contains(b.Fleet.Epochs, nil) || slices.Contains(b.Steps.All, nil) ||
		(b.Seen && (b.Settings == nil || len(b.Fleet.Epochs) == 0)) {
		return nil, errors.New("a part is missing")
	}
	return c, nil
}

// write brings the rows up to date with the books.
func (c *content) write() error {
	b := c.books
	var progress books.Progress
	if len(b.Answers.Open) > 0 {
		progress = b.Progress()
	}
	var unset error
	if now := (setup{b.Settings, b.Cloud.Templates}); b.Settings != nil {
		if !reflect.DeepEqual(now, c.setup) {
			unset = setOnly(c.table(status.Settings), c.settings, describeSettings(b))
		}
		// Comparing the very same settings again costs nothing.
		c.setup = now
	}
	return errors.Join(
		unset, setOnly(c.table(status.Private), c.private, restOf(b)),
		c.nodes.follow(&b.Fleet.Changes, func(out jsonout.Buffer, n *fleet.Node) ([]byte, error) { return describeNode(b, n).appendTo(out) }),
		c.claims.follow(&b.Demand.Changes, appendClaim),
		c.spreads.follow(&b.Shares.Changes, func(out jsonout.Buffer, s *shares.Spread) ([]byte, error) { return appendJSON(out, spreadRow{s}) }),
		c.tombs.follow(&b.Fleet.TombChanges, appendTomb),
		c.pauses.mirror(b.Demand.Pauses, false, appendPause),
		c.lines.mirror(b.Chronicle.Waiting, false, func(out jsonout.Buffer, l *history.Line) ([]byte, error) { return append(out, l.JSON...), nil }),
		c.undecided.mirror(b.Answers.Undecided, true, func(out jsonout.Buffer, u *answers.Undecided) ([]byte, error) {
			return appendJSON(out, describeUndecided(b, u))
		}),
		c.open.mirror(b.Answers.Open, true, func(out jsonout.Buffer, o *answers.Open) ([]byte, error) {
			return describeOpen(progress, o).appendTo(out)
		}),
		c.outbox.mirror(b.Answers.Outbox, false, func(out jsonout.Buffer, o *answers.Outgoing) ([]byte, error) {
			return describeOutgoing(o).appendTo(out)
		}),
	)
}

func setOnly[R any](t *table, r *row, value R) error {
	return t.encode(r, func(out []byte) ([]byte, error) { return appendJSON(out, value) })
}
