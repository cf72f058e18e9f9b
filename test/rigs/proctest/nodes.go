package proctest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// NodeFiles returns the ids of a group's nodes in the local provider's folder, sorted, without asking the provider.
func NodeFiles(dir, group string) ([]string, error) {
	entries, err := os.ReadDir(filepath.Join(dir, group))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var ids []string
	for _, entry := range entries {
		if id, isNode := strings.CutSuffix(entry.Name(), ".json"); isNode {
			ids = append(ids, id)
		}
	}
	return ids, nil
}
