package jsapi

import (
	"fmt"
	"slices"
)

// OldestServer is the oldest nats-server that scaler is tested on. 2.11.0 lets an id have two results.
const OldestServer = "2.11.7"

// AtLeast reports whether a server's version can be read and is least or later. Least starts with the major number.
func AtLeast(version string, least ...int) bool {
	return slices.Compare(numbers(version), least) >= 0
}

// Outdated reports whether a server's version can be read and is before [OldestServer].
func Outdated(version string) bool {
	return numbers(version) != nil && !AtLeast(version, numbers(OldestServer)...)
}

func numbers(version string) []int {
	var major, minor, patch int
	if _, err := fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch); err != nil {
		return nil
	}
	return []int{major, minor, patch}
}
