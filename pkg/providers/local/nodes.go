package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/scaler/scaler/pkg/providers"
)

const (
	maxNodeFileSize = 1 << 20
	// timestampGrain is how close two writes may be and still leave a file with the same modification time.
	timestampGrain = 2 * time.Second
)

// record is the content of a node's file.
type record struct {
	ID           string    `json:"id"`
	Name         string    `json:"name"`
	Group        string    `json:"group"`
	InstanceType string    `json:"instanceType,omitempty"`
	Zone         string    `json:"zone,omitempty"`
	Addresses    []string  `json:"addresses,omitempty"`
	Step         string    `json:"step"`
	CreatedAt    time.Time `json:"createdAt"`
	BootedAt     time.Time `json:"bootedAt,omitzero"`
	HasStart     bool      `json:"hasStart,omitempty"`
}

// slot is the number that ends the id of a node that a step made.
func (r record) slot() int {
	slot, _ := strconv.Atoi(strings.TrimPrefix(r.ID, r.Group+"-"+r.Step+"-"))
	return slot
}

// nodeFile is a node's file as it was read.
type nodeFile struct {
	record
	info    fs.FileInfo
	readAt  time.Time
	started atomic.Bool // its start is known to have succeeded, which is final
}

func (n *nodeFile) unchanged(info fs.FileInfo) bool {
	return os.SameFile(n.info, info) && n.info.Size() == info.Size() && n.info.Mode() == info.Mode() &&
		n.info.ModTime().Equal(info.ModTime()) && n.readAt.Sub(info.ModTime()) > timestampGrain
}

// validID tells whether id can name a node's file. Editors and macOS leave dot files beside the real ones.
func validID(id string) bool {
	const maxFileName = 255
	return id != "" && id[0] != '.' && len(id+".json") <= maxFileName && !strings.ContainsAny(id, "/\x00")
}

// list reads every node. One that exists throughout is never missed, because no node file is ever renamed or replaced.
func (f *folder) list(ctx context.Context) ([]*nodeFile, error) {
	entries, err := os.ReadDir(f.nodes)
	if ignore(err, fs.ErrNotExist) != nil {
		return nil, classify(fmt.Errorf("list nodes: %w", err), providers.Transient)
	}
	files := make([]*nodeFile, 0, len(entries))
	byID := make(map[string]*nodeFile, len(entries))
	for _, entry := range entries {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		id, isJSON := strings.CutSuffix(entry.Name(), ".json")
		if !isJSON || !validID(id) {
			continue
		}
		file, err := f.read(id)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			// Transient, because somebody may be halfway through writing it.
			return nil, providers.Errorf(providers.Transient, "%w", err)
		}
		files, byID[id] = append(files, file), file
	}
	f.listed.Store(&byID)
	return files, nil
}

// read returns a node's file, which costs one stat if the last list saw it as it is now.
func (f *folder) read(id string) (*nodeFile, error) {
	path, now := f.nodePath(id), time.Now()
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if listed := f.listed.Load(); listed != nil {
		if known := (*listed)[id]; known != nil && known.unchanged(info) {
			return known, nil
		}
	}
	if !info.Mode().IsRegular() || info.Size() > maxNodeFileSize {
		return nil, fmt.Errorf("node file %s is not a regular file of at most 1 MiB", path)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	file := &nodeFile{info: info, readAt: now}
	if content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content); err == nil {
		err = json.Unmarshal(content, &file.record)
	}
	if err != nil {
		return nil, fmt.Errorf("node file %s is corrupt (mend or delete it; {} is enough): %w", path, err)
	}
	if file.Group != f.group && strings.EqualFold(file.Group, f.group) {
		return nil, fmt.Errorf("node file %s belongs to group %s, whose name differs only in letter case", path, file.Group)
	}
	if file.ID != id || file.Group != f.group {
		// Dropped in. If it is a copy of another node's file, it has no part in that node's making.
		if file.Name == file.ID {
			file.Name = ""
		}
		file.ID, file.Step, file.BootedAt, file.HasStart = id, "", time.Time{}, false
	}
	if file.Name == "" {
		file.Name = id
	}
	if file.CreatedAt.IsZero() {
		file.CreatedAt = info.ModTime().UTC()
	}
	return file, nil
}

// describe returns the node as it is now.
func (f *folder) describe(file *nodeFile) (providers.Node, error) {
	node := providers.Node{
		ID:           file.ID,
		Name:         file.Name,
		ProviderID:   "local://" + f.group + "/" + file.ID,
		Addresses:    append([]string(nil), file.Addresses...),
		Zone:         file.Zone,
		InstanceType: file.InstanceType,
		CreatedAt:    file.CreatedAt,
		Step:         file.Step,
		State:        providers.Ready,
	}
	if node.Step != "" {
		node.Slot = file.slot()
	}
	if time.Now().Before(file.BootedAt) {
		node.State = providers.Pending
	}
	if !file.HasStart || file.started.Load() {
		return node, nil
	}
	start := f.startJob(file)
	status, err := start.status()
	switch {
	case err != nil:
		return node, fmt.Errorf("read the start of node %s: %w", file.ID, err)
	case status.phase != ended:
		node.State = providers.Pending
	case status.succeeded():
		file.started.Store(true)
	default:
		node.State, node.Err = providers.Failed, providers.OfSpec(start.failure(status))
	}
	return node, nil
}
