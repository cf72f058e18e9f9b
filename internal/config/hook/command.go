package hook

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/scaler/scaler/pkg/events"
)

// Shell runs a command that is written as one text.
const Shell = "/bin/sh"

// Command is a program and its arguments, with placeholders.
type Command struct {
	// Dir is the folder in which it runs.
	Dir          string
	args         []string
	needsAddress bool
}

var (
	shellName  = regexp.MustCompile(`(^|/)(ba|da|a|k|z)?sh$`)
	scriptFlag = regexp.MustCompile(`^-[a-z]*c$`)
	// unfollowed matches the shell text after which quoting is not followed, or a value would be read a second time.
	unfollowed = regexp.MustCompile("`" + `|\$[(\[]|\$'|\(\(|<<|[\\$]$|\beval\s|\b(ba|da|a|k|z)?sh\s+(-\S+\s+)*-[a-z]*c\s`)
)

// ParseCommand checks a program and its arguments. A value is never put in a shell's script: there its placeholder
// becomes its variable.
func ParseCommand(args []string, dir string) (*Command, error) {
	if len(args) == 0 || strings.TrimSpace(args[0]) == "" {
		return nil, errors.New("want a command for sh, or a list of a program and its arguments")
	}
	c := &Command{Dir: dir}
	for i, arg := range args {
		arg, err := canonical(arg)
		c.needsAddress = c.needsAddress || strings.Contains(arg, nodeAddress)
		switch name := placeholder.FindString(arg); {
		case err != nil || name == "":
		case i == 0:
			err = errors.New("a placeholder cannot choose the program; pass it as an argument")
		case scriptFlag.MatchString(args[i-1]) && shellName.MatchString(args[0]):
			arg, err = withVariables(arg)
		case scriptFlag.MatchString(args[i-1]) && slices.ContainsFunc(args[:i], shellName.MatchString):
			err = fmt.Errorf(`a shell would read the value of %s as code; pass it as an argument after the script`, name)
		}
		if err != nil {
			return nil, err
		}
		c.args = append(c.args, arg)
	}
	return c, nil
}

// withVariables turns each placeholder of a script into its variable, as one word whatever quotes it stands in.
func withVariables(script string) (string, error) {
	var out strings.Builder
	from := 0
	for _, at := range placeholder.FindAllStringIndex(script, -1) {
		before, name := script[:at[0]], script[at[0]:at[1]]
		if unfollowed.MatchString(before) {
			return "", fmt.Errorf(`%s cannot be kept as text after $(, a backquote, <<, eval, sh -c or the like; write "$%s" instead`, name, variables[name])
		}
		form := map[rune]string{0: `"${%s}"`, '#': `${%s}`, '"': `${%s}`, '\'': `'"${%s}"'`}[openQuote(before)]
		out.WriteString(script[from:at[0]] + fmt.Sprintf(form, variables[name]))
		from = at[1]
	}
	return out.String() + script[from:], nil
}

// openQuote is the quote that is open at the end of a script, # in a comment, or 0.
func openQuote(script string) (open rune) {
	escaped, previous := false, ' '
	for _, c := range script {
		switch {
		case escaped:
			escaped, c = false, 'x' // it is part of a word, whatever it is
		case c == '\\' && (open == 0 || open == '"'):
			escaped = true
		case open == 0 && (c == '"' || c == '\'' || (c == '#' && strings.ContainsRune(" \t\n;&|(", previous))):
			open = c
		case (open == '#' && c == '\n') || (open != '#' && c == open):
			open = 0
		}
		previous = c
	}
	return open
}

// For returns the program and arguments with which to ask about a node, and the variables to add to its environment.
func (c *Command) For(request events.DrainRequest) (args, environment []string, err error) {
	values := valuesOf(request)
	if c.needsAddress && values[nodeAddress] == "" {
		return nil, nil, errNoAddress
	}
	for _, arg := range c.args {
		args = append(args, placeholder.ReplaceAllStringFunc(arg, func(name string) string { return values[name] }))
	}
	for name, value := range values {
		environment = append(environment, variables[name]+"="+value)
	}
	return args, append(environment, "SCALER_DRAIN_ACTION="+string(request.Action)), nil
}
