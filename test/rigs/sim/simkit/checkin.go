package simkit

import (
	"fmt"
	"strings"

	"github.com/scaler/scaler/pkg/providers"
)

// Carrier is a cloud whose machines each have user data of their own, and so can carry a token.
type Carrier interface {
	Cloud
	// CheckInSpec is Spec for a group that checks in: its user data ends in [CheckInLine].
	CheckInSpec(group string) providers.Values
	// UserData returns what a machine was made with, also once it is gone, or "" if there never was one of this id.
	UserData(id string) string
}

const checkInMark = "# check-in "

// CheckInLine is a line of user data with every placeholder.
const CheckInLine = checkInMark + "{{scaler.url}} {{scaler.token}} {{ scaler.name }} {{ scaler.group }}\n"

// CheckIn is what a machine finds in place of the placeholders.
type CheckIn struct{ URL, Token, Name, Group string }

// CheckInOf reads a machine's [CheckInLine]. It returns the zero value if there is none.
func CheckInOf(c Carrier, id string) (found CheckIn) {
	_, line, _ := strings.Cut(c.UserData(id), checkInMark)
	_, _ = fmt.Sscan(line, &found.URL, &found.Token, &found.Name, &found.Group)
	return found
}
