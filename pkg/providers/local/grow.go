package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scaler/scaler/pkg/providers"
)

// A step happens in two moves, each of which can succeed only once, however many senders race:
//
//  1. A folder with the step's outcome and its node files is renamed to steps/<key>. That fails if one is there.
//  2. Each node file is renamed from there into the group's folder. That fails once the file has left.
//     A node with a start command is moved by the shell that has claimed that command.
//
// The folder then stays as the step's tombstone.

const outcomeFile = "outcome"

// outcome is what was decided for a step, for good.
type outcome struct {
	Granted int `json:"granted"`
	// Kind and Message say why the rest was refused.
	Kind    providers.Kind `json:"kind,omitempty"`
	Message string         `json:"message,omitempty"`
}

func (f *folder) nodeID(key string, slot int) string {
	return f.group + "-" + key + "-" + strconv.Itoa(slot)
}

// stagedPath is where a node's file waits. It has no .json, so that a search for node files finds only real ones.
func (f *folder) stagedPath(key string, slot int) string {
	return filepath.Join(f.steps, key, strconv.Itoa(slot))
}

// Grow implements [providers.Provider].
func (p *provider) Grow(ctx context.Context, group providers.Group, step providers.GrowStep) (providers.GrowReceipt, error) {
	var receipt providers.GrowReceipt
	if !stepKey.MatchString(step.Key) || step.Count < 0 {
		return receipt, providers.Errorf(providers.Permanent, "a step with key %q and count %d is not valid", step.Key, step.Count)
	}
	f, s, err := p.begin(ctx, group)
	if err != nil {
		return receipt, err
	}
	if err := needShell("start", s.Start); err != nil {
		return receipt, err
	}
	f.prune()
	decided, err := f.decide(ctx, s, step)
	if err != nil {
		return receipt, err
	}
	for first := 0; first < decided.Granted; first += batchSize {
		if first > 0 {
			if err := p.account.Admit(ctx); err != nil {
				return receipt, err
			}
		}
		nodes, err := f.deliver(ctx, s, step, first, min(first+batchSize, decided.Granted))
		receipt.Nodes = append(receipt.Nodes, nodes...)
		if err != nil {
			return receipt, providers.Errorf(providers.Unknown, "create nodes: %w", err)
		}
	}
	if decided.Kind != "" {
		return receipt, providers.Errorf(decided.Kind, "%s", decided.Message)
	}
	if gone := decided.Granted - len(receipt.Nodes); gone > 0 {
		return receipt, providers.Errorf(providers.Transient, "%d of the step's %d nodes have since been removed", gone, decided.Granted)
	}
	return receipt, nil
}

// decide returns the step's outcome, and settles it if no earlier send has.
func (f *folder) decide(ctx context.Context, s spec, step providers.GrowStep) (outcome, error) {
	settled := filepath.Join(f.steps, step.Key)
	decided, err := readJSON[outcome](filepath.Join(settled, outcomeFile))
	if err == nil {
		return decided, nil
	}
	if !errors.Is(err, fs.ErrNotExist) {
		if step.Resend {
			return outcome{}, fmt.Errorf("look for an earlier send: %w", err)
		}
		return outcome{}, classify(err, providers.Unknown)
	}
	draft, err := f.newDraft(step.Key)
	if err != nil {
		return outcome{}, classify(fmt.Errorf("prepare dir: %w", err), providers.Unknown)
	}
	defer func() { _ = os.RemoveAll(draft) }() // prune gets what this misses

	if decided, err = f.ration(ctx, s, step); err != nil {
		return outcome{}, err
	}
	if err := f.fillDraft(ctx, draft, s, step.Key, decided); err != nil {
		return outcome{}, fmt.Errorf("write node files: %w", err)
	}
	if err := ignore(os.Rename(draft, settled), fs.ErrExist); err != nil {
		return outcome{}, err
	}
	if err := syncDir(f.steps); err != nil {
		return outcome{}, err
	}
	return readJSON[outcome](filepath.Join(settled, outcomeFile))
}

func (f *folder) newDraft(key string) (string, error) {
	for _, dir := range []string{f.nodes, f.steps, f.scratch} {
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return "", err
		}
	}
	draft := f.scratchPath(key)
	return draft, os.Mkdir(draft, 0o777)
}

func (f *folder) fillDraft(ctx context.Context, draft string, s spec, key string, decided outcome) error {
	node := record{Group: f.group, InstanceType: s.InstanceType, Step: key, CreatedAt: time.Now().UTC(), HasStart: s.Start != ""}
	if s.BootTime > 0 {
		node.BootedAt = node.CreatedAt.Add(time.Duration(s.BootTime))
	}
	// Syncs that are under way together share one commit of the file system's journal.
	var writes errgroup.Group
	writes.SetLimit(16)
	writes.Go(func() error { return writeJSON(filepath.Join(draft, outcomeFile), decided) })
	for slot := 0; slot < decided.Granted && ctx.Err() == nil; slot++ {
		node := node
		node.ID = f.nodeID(key, slot)
		node.Name = node.ID
		writes.Go(func() error { return writeJSON(filepath.Join(draft, strconv.Itoa(slot)), node) })
	}
	if err := errors.Join(writes.Wait(), ctx.Err()); err != nil {
		return err
	}
	return syncDir(draft)
}

// deliver moves the slots from first up to end into the group, starts them, and returns those that still exist.
func (f *folder) deliver(ctx context.Context, s spec, step providers.GrowStep, first, end int) ([]providers.Node, error) {
	if err := os.MkdirAll(f.nodes, 0o777); err != nil {
		return nil, err
	}
	var moves errgroup.Group
	for slot := first; slot < end; slot++ {
		moves.Go(func() error { return f.bringIn(ctx, f.stagedPath(step.Key, slot), s.Start, step.CheckIn) })
	}
	if err := errors.Join(moves.Wait(), syncDir(f.nodes)); err != nil {
		return nil, err
	}
	var nodes []providers.Node
	for slot := first; slot < end; slot++ {
		file, err := f.read(f.nodeID(step.Key, slot))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nodes, err
		}
		// A worker of an earlier release moves a file first, and may have died since.
		if err := f.start(ctx, file, "", s.Start, step.CheckIn); err != nil {
			return nodes, err
		}
		node, err := f.describe(file)
		if err != nil {
			return nodes, err
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}

// bringIn moves a staged file into the group, unless it has left. Its start is claimed first, because a step whose
// nodes are all listed is not sent again.
func (f *folder) bringIn(ctx context.Context, staged, command string, checkIn *providers.CheckIn) error {
	node, err := readJSON[record](staged)
	if err != nil {
		return ignore(err, fs.ErrNotExist)
	}
	if err := f.start(ctx, &nodeFile{record: node}, staged, command, checkIn); err != nil {
		return err
	}
	err = os.Rename(staged, f.nodePath(node.ID))
	if err != nil {
		if waiting, statErr := exists(staged); !waiting && statErr == nil {
			return nil
		}
	}
	return err
}

func (f *folder) start(ctx context.Context, file *nodeFile, staged, command string, checkIn *providers.CheckIn) (err error) {
	start := f.startJob(file)
	start.staged, start.checkIn = staged, checkIn
	switch {
	case !file.HasStart:
	case command == "":
		// The spec lost its start between two sends. The node must not pass for one that was started.
		err = start.forbid()
	default:
		err = start.launch(ctx, command)
	}
	if err != nil {
		return fmt.Errorf("start %s: %w", file.ID, err)
	}
	return nil
}

// classify gives a kind to the file system's errors that trying again will not mend.
func classify(err error, otherwise providers.Kind) error {
	kind := otherwise
	switch {
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.EROFS):
		kind = providers.Permanent
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		kind = providers.Quota
	}
	return &providers.Error{Kind: kind, Err: err}
}
