//go:build integration

package release

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// goCommand matches the flags and the packages of each go build or go run that make would carry out.
var goCommand = regexp.MustCompile(`(?m)\bgo (?:build|run) (.*?)(\./(?:cmd|test)/\S+)`)

func TestOnlyTheDemoIsBuiltWithoutTheEC2SDK(t *testing.T) {
	const root, sdk = "../../..", "github.com/aws/aws-sdk-go-v2/service/ec2"
	for target, want := range map[string]bool{"build": true, "demo": false} {
		recipe := run(t, root, "make", "--dry-run", target)
		commands := goCommand.FindAllStringSubmatch(recipe, -1)
		if len(commands) == 0 || strings.Contains(recipe, "-o bin/") != want {
			t.Fatalf("make %s must build, and only a whole build may go to bin/:\n%s", target, recipe)
		}
		for _, command := range commands {
			tags := strings.Fields(regexp.MustCompile(`-tags \S+`).FindString(command[1]))
			deps := run(t, root, "go", slices.Concat([]string{"list", "-deps"}, tags, command[2:])...)
			if got := slices.Contains(strings.Fields(deps), sdk); got != want {
				t.Errorf("make %s: %s: has the EC2 SDK: %t", target, command[0], got)
			}
		}
	}
}
