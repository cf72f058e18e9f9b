package records

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/status"
)

var tableNames = []status.TableName{status.Nodes, status.Claims, status.Requests, status.Pauses, status.Removed, status.Settings, status.Private}

// content ties a group's books to the rows that they are stored as.
type content struct {
	books  *books.Books
	tables []*table

	nodes     binding[fleet.Node, nodeRow]
	claims    binding[demand.Claim, claimRow]
	undecided binding[answers.Undecided, requestRow]
	open      binding[answers.Open, requestRow]
	outbox    binding[answers.Outgoing, requestRow]
	pauses    binding[demand.Pause, pauseRow]
	tombs     binding[fleet.Tomb, tombRow]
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
	for _, name := range tableNames {
		c.tables = append(c.tables, loadTable(name, fetched))
	}
	requests := c.table(status.Requests)
	c.nodes, c.claims = bind[fleet.Node, nodeRow](c.table(status.Nodes)), bind[demand.Claim, claimRow](c.table(status.Claims))
	c.pauses, c.tombs = bind[demand.Pause, pauseRow](c.table(status.Pauses)), bind[fleet.Tomb, tombRow](c.table(status.Removed))
	c.undecided, c.open, c.outbox = bind[answers.Undecided, requestRow](requests), bind[answers.Open, requestRow](requests), bind[answers.Outgoing, requestRow](requests)

	var errs [9]error
	private, set := restOf(b), settingsRow{}
	if row := c.table(status.Private).rows[1]; row != nil || fetched.Format != 0 {
		errs[0] = json.Unmarshal(row, &private)
	}
	if row := c.table(status.Settings).rows[1]; row != nil {
		errs[1] = json.Unmarshal(row, &set)
	}
	c.setup, b.Settings, b.Cloud.Templates, b.LastError = set.Private, set.Private.Settings, set.Private.Templates, private.Private.LastError
	var nodes []*fleet.Node
	var claims []*demand.Claim
	nodes, errs[2] = c.nodes.load(func(row *nodeRow) *fleet.Node {
		if row.Private != nil {
			row.Private.Node = row.Node.Node
		}
		return row.Private
	})
	claims, errs[3] = c.claims.load(func(row *claimRow) *demand.Claim { return row.Private })
	b.Answers.Undecided, errs[4] = c.undecided.load(func(row *requestRow) *answers.Undecided { return row.Private.Undecided })
	b.Answers.Open, errs[5] = c.open.load(func(row *requestRow) *answers.Open { return row.Private.Open })
	b.Answers.Outbox, errs[6] = c.outbox.load(func(row *requestRow) *answers.Outgoing { return row.Private.Outgoing })
	b.Demand.Pauses, errs[7] = c.pauses.load(func(row *pauseRow) *demand.Pause { return row.Private })
	b.Fleet.Tombs, errs[8] = c.tombs.load(func(row *tombRow) *fleet.Tomb { return row.Private })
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
	if now := (setup{b.Settings, b.Cloud.Templates}); b.Settings != nil && !reflect.DeepEqual(now, c.setup) {
		c.setup, unset = now, setOnly(c.table(status.Settings), describeSettings(b))
	}
	return errors.Join(
		unset, setOnly(c.table(status.Private), restOf(b)),
		c.nodes.follow(&b.Fleet.Changes, func(n *fleet.Node) nodeRow { return describeNode(b, n) }),
		c.claims.follow(&b.Demand.Changes, describeClaim),
		c.tombs.follow(&b.Fleet.TombChanges, describeTomb),
		c.pauses.mirror(b.Demand.Pauses, describePause),
		c.undecided.mirror(b.Answers.Undecided, func(u *answers.Undecided) requestRow { return describeUndecided(b, u) }),
		c.open.mirror(b.Answers.Open, func(o *answers.Open) requestRow { return describeOpen(progress, o) }),
		c.outbox.mirror(b.Answers.Outbox, describeOutgoing),
	)
}

func setOnly[R any](t *table, row R) error {
	data, err := json.Marshal(row)
	t.set(1, data)
	return err
}
