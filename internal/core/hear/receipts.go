// Package hear is the stage that takes in what the world has said: providers' answers and lists, and replies about drains.
package hear

import (
	"cmp"
	"slices"

	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/setback"
	"github.com/scaler/scaler/internal/core/steps"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// Receipt is what a provider said to a step.
type Receipt struct {
	Key     string
	Grown   providers.GrowReceipt
	Removed providers.RemoveReceipt
	Err     error
}

// Receipts takes in the ends of provider calls.
func Receipts(b *books.Books, receipts []Receipt) {
	for _, receipt := range receipts {
		step, failure := b.Steps.Landed(receipt.Key), turn.FailureOf(receipt.Err)
		if step == nil {
			continue
		}
		if failure != nil && failure.Passing() {
			for _, open := range b.ServedBy(step) {
				if open.Serial <= step.UpTo {
					open.Attempts = max(open.Attempts-1, 0)
				}
			}
		}
		switch step.Kind {
		case steps.Grow:
			grown(b, step, receipt.Grown, failure)
		case steps.Remove:
			removed(b, step, receipt.Removed, failure)
		case steps.Withdraw:
			withdrawn(b, step, failure)
		}
	}
}

// Replies takes in what was said about drains.
func Replies(b *books.Books, replies []fleet.Reply) {
	for _, reply := range replies {
		if node := b.Fleet.Hear(reply); node != nil {
			why := cmp.Or(turn.Clip(reply.Message), "no reason given")
			setback.PassOver(b, node, turn.Because(events.Blocked, "node %s refused to drain: %s", node.ID, why))
		}
	}
}

func grown(b *books.Books, step *steps.Step, receipt providers.GrowReceipt, failure *turn.Failure) {
	// Each is likely to be created, ready and held in this decision.
	b.History = slices.Grow(b.History, 3*len(receipt.Nodes))
	// Lists can show a node, and lose it, before a slow answer names it.
	gone := each.Filter(step.Made, func(id string) bool { return b.Fleet.Node(id) == nil })
	for _, made := range receipt.Nodes {
		switch node := b.Fleet.Node(made.ID); {
		case node == nil && b.Fleet.Buried(made.ID) == nil && !slices.Contains(gone, made.ID):
			credit(b, b.Fleet.EnterUnlisted(made), step, made.Slot)
		case node != nil && node.Foreign():
			credit(b, node, step, made.Slot)
		}
	}
	switch {
	case failure == nil:
		step.Answered, step.Quiet, step.Ref, step.Made = true, b.Now, receipt.Ref, nil
		if step.Outstanding() > 0 {
			b.Lists.Want(b.Now)
		}
	case !failure.Definite():
		resendLater(b, step, failure)
	default:
		step.Answered, step.Failed = true, true
		// A refusal at the door says nothing of an earlier send, whose nodes get settleTime to appear.
		if !step.Doubt {
			b.Steps.Retract(step)
		} else if (failure.Kind == providers.OutOfStock || failure.Kind == providers.Quota) && !step.Quiet.After(b.Now) {
			// That answers for the earlier sends too, unless an ousted worker's may still be on its way.
			b.Steps.WriteOff(step, step.Outstanding())
		}
	}
	if failure != nil && !failure.Passing() {
		setback.GrowthFailed(b, setback.TryOf(step), failure)
	}
	discardDuds(b, receipt.Nodes)
}

// credit marks a node as scaler's own, made in a slot of a step that is open or, if nil, closed.
func credit(b *books.Books, node *fleet.Node, step *steps.Step, slot int) {
	checksIn := b.Settings.CheckIn.URL != "" && (step == nil || step.Tokens != nil)
	if checksIn {
		b.Fleet.Expect(node, cmp.Or(step, &steps.Step{}).TakeTokens(slot))
	}
	order := fleet.Order{Spec: &b.Settings.Specs[0], Epoch: node.Epoch, Lane: books.SharedLane, Strikes: b.Steps.Boots.Failures}
	if step != nil {
		b.Steps.Delivered(step, node.ID)
		order.Spec, order.Epoch, order.Lane, order.Sent = step.Spec, step.Epoch, step.Lane, step.Began
		if node.CreatedAt.IsZero() {
			// Had an earlier send made it, a list would probably have shown it.
			order.Sent = turn.Latest(step.Began, step.Sent)
		}
	}
	b.Fleet.Credit(node, order)
	if checksIn && len(node.Tokens) == 0 {
		// It came too late for its token to be known, so it could never become ready.
		b.Fleet.Dismiss(node, fleet.Failed, 0)
	} else if !node.NeverReady {
		b.Steps.Booted(node.Spec, node.Since)
	}
}

func removed(b *books.Books, step *steps.Step, receipt providers.RemoveReceipt, failure *turn.Failure) {
	b.Lists.Want(b.Now)
	nodes := b.Fleet.Nodes(step.IDs)
	if failure != nil && !failure.Definite() {
		resendLater(b, step, failure)
	}
	switch {
	case failure == nil:
		b.Steps.Drop(step)
		accepted(b, step, nodes, receipt)
	case failure.Passing():
		if !step.Doubt {
			b.Fleet.NoteUnsent(nodes)
		}
	case step.Doubt:
		// The nodes may be gone, so nobody is told that they stay, or given them, until a list can tell.
		if spent := setback.CountFailure(b, nodes, failure); failure.Definite() || len(spent) > 0 {
			step.Failed, step.Verdict = true, failure.Cause
		}
	default:
		b.Steps.Drop(step)
		setback.RemovalFailed(b, nodes, failure)
	}
}

func accepted(b *books.Books, step *steps.Step, nodes []*fleet.Node, receipt providers.RemoveReceipt) {
	absent := make(map[string]bool, len(receipt.Absent))
	for _, id := range receipt.Absent {
		absent[id] = true
	}
	for _, node := range nodes {
		switch refusal := receipt.Refused[node.ID]; {
		case refusal != nil:
			setback.RemovalFailed(b, []*fleet.Node{node}, turn.FailureOf(refusal))
		case b.Cloud.Counted && absent[node.ID] && node.Phase != fleet.Removing:
			replaceLost(b, node)
		case node.Leaving():
			if !step.Doubt && !absent[node.ID] {
				// The call may have waited for the account's budget, and the machine has lived meanwhile.
				b.Fleet.NoteSent(node)
			}
			b.Fleet.Accept(node)
		}
	}
}

// withdrawn never keeps its step: a withdrawal is harmless to repeat, and its total may be out of date.
func withdrawn(b *books.Books, step *steps.Step, failure *turn.Failure) {
	b.Steps.Drop(step)
	owed := &b.Steps.Owed
	switch owed.Begun = failure != nil; {
	case failure != nil:
		b.Note(failure.Cause)
		b.BackOff(&owed.Tries, failure)
	case step.Total <= b.CloudCount():
		owed.Withdrawn, owed.Tries = b.Now, turn.Tries{}
	}
}

func resendLater(b *books.Books, step *steps.Step, failure *turn.Failure) {
	if b.Steps.Defer(step, failure); failure.Passing() {
		b.Note(failure.Cause)
		b.TellRetry(b.ServedBy(step), failure, step.Tries.NextTry)
	}
}
