// Package stepkey spells the keys of provider calls.
package stepkey

import (
	"fmt"
	"strconv"
	"strings"
)

// New is the key of a group's nth step. The record's random id keeps it apart from every other group's,
// and the salt from the step that had this number before a backup was restored.
func New(recordID string, n uint64, salt uint16) string {
	return fmt.Sprintf("%s-%s-%04x", recordID, strconv.FormatUint(n, 36), salt)
}

// Parse undoes New.
func Parse(key string) (recordID string, n uint64, ok bool) {
	parts := strings.Split(key, "-")
	if len(parts) != 3 {
		return "", 0, false
	}
	n, err := strconv.ParseUint(parts[1], 36, 64)
	return parts[0], n, err == nil
}
