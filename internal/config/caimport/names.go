package caimport

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/scaler/scaler/pkg/events"
)

// maxStem leaves a group's name room for a digest.
const maxStem = 54

var notInGroupName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// nameGroups gives each pool the nearest name that a group may have. One that is too long, or that pools would share,
// ends in a digest of the cloud's name: generated names differ only in their last characters.
func nameGroups(pools []pool) {
	uses := map[string]int{}
	for i, p := range pools {
		pools[i].group = notInGroupName.ReplaceAllString(p.name, "-")
		uses[pools[i].group]++
	}
	for i, p := range pools {
		if events.ValidateGroup(p.group) != nil || (uses[p.group] > 1 && p.group != p.name) {
			sum := sha256.Sum256([]byte(p.name))
			pools[i].group = strings.TrimLeft(fmt.Sprintf("%.*s-%x", maxStem, p.group, sum[:4]), "-_")
		}
	}
}
