package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/scaler/scaler/pkg/events"
)

func poolNotes(status events.Status) []string {
	names := make([]string, len(status.Members))
	for i, member := range status.Members {
		names[i] = member.Group
	}
	return only(len(names) > 0, "pool of "+shorten(strings.Join(names, " > "), longText))
}

func (g groupScreen) pool() bool { return len(g.status.Members) > 0 }

func (g groupScreen) member(member events.MemberStatus) []string {
	passed := "-"
	if why := member.PassedOver; why != nil {
		passed = fmt.Sprintf("%s, %s: %s", why.Reason, relative(why.At, g.now), g.text(why.Message))
	}
	return []string{member.Group, strconv.Itoa(member.Nodes), passed}
}

// inPool follows the name of a claim, to mark a member's share of a pool's.
func inPool(pool string) string {
	if pool == "" {
		return ""
	}
	return " (pool " + pool + ")"
}
