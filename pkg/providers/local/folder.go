package local

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"
)

// retention is how long bookkeeping is kept, and so how late a create may be and still be recognised.
const retention = 30 * 24 * time.Hour

// folder is one group's files. Every change to them is a single atomic call (rename, link, symlink, exclusive
// create or unlink), so a process that dies or freezes between two calls is in nobody's way.
type folder struct {
	account, group string

	nodes    string // <id>.json: the nodes, never rewritten
	steps    string // <key>/: each step's outcome, and its node files until they move to nodes
	stock    string // <version>: the reservations, of which the highest version counts
	failures string // <n>: a link that names the step that was the nth to fail
	jobs     string // <id>/<job>/: a node's commands
	scratch  string // files still being written

	listed   atomic.Pointer[map[string]*nodeFile] // the last list, by id
	prunedAt atomic.Int64                         // Unix seconds
}

func newFolder(account, dir, group string) *folder {
	books := filepath.Join(dir, ".scaler", group)
	return &folder{
		account:  account,
		group:    group,
		nodes:    filepath.Join(dir, group),
		steps:    filepath.Join(books, "steps"),
		stock:    filepath.Join(books, "stock"),
		failures: filepath.Join(books, "failures"),
		jobs:     filepath.Join(books, "jobs"),
		scratch:  filepath.Join(books, "tmp"),
	}
}

func (f *folder) nodePath(id string) string { return filepath.Join(f.nodes, id+".json") }

// prune drops old bookkeeping, at most once an hour. What it cannot delete only takes up room until the next time.
func (f *folder) prune() {
	now, last := time.Now(), f.prunedAt.Load()
	if now.Sub(time.Unix(last, 0)) < time.Hour || !f.prunedAt.CompareAndSwap(last, now.Unix()) {
		return
	}
	sweep := func(dir string, needed func(name string) bool) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			info, err := entry.Info()
			if err == nil && now.Sub(info.ModTime()) > retention && (needed == nil || !needed(entry.Name())) {
				_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
			}
		}
	}
	sweep(f.scratch, nil)
	sweep(f.steps, nil)
	sweep(f.jobs, func(id string) bool {
		live, err := exists(f.nodePath(id))
		return live || err != nil
	})
	if latest, err := f.latestLedger(); err == nil {
		sweep(f.stock, func(name string) bool { return name == filepath.Base(f.ledgerPath(latest)) })
	}
}

func exists(path string) (bool, error) {
	_, err := os.Lstat(path)
	return err == nil, ignore(err, fs.ErrNotExist)
}

// ignore returns err unless it is the expected one.
func ignore(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}

// writeJSON writes a file durably, so that a power cut cannot leave it empty under the name that it gets next.
func writeJSON[T record | outcome | []reservation](path string, value T) error {
	encoded, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = file.Write(append(encoded, '\n'))
	return errors.Join(err, file.Sync(), file.Close())
}

func readJSON[T record | outcome | []reservation](path string) (T, error) {
	var value T
	encoded, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(encoded, &value); err != nil {
		return value, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return value, nil
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// scratchPath returns a path that nobody else uses.
func (f *folder) scratchPath(key string) string {
	return filepath.Join(f.scratch, key+"."+rand.Text())
}
