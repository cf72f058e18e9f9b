package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/scaler/scaler/internal/base/span"
)

// These flag types refuse the values that a request would read as "not given". An unset shell variable in
// `replace gpu --node "$NODE"` must not roll the whole group.

type nonEmpty string

func (s *nonEmpty) String() string { return string(*s) }
func (s *nonEmpty) Type() string   { return "string" }
func (s *nonEmpty) Set(text string) error {
	if text == "" {
		return errors.New("it is empty")
	}
	*s = nonEmpty(text)
	return nil
}

type nodeList []string

func (l *nodeList) String() string { return strings.Join(*l, ",") }
func (l *nodeList) Type() string   { return "strings" }
func (l *nodeList) Set(text string) error {
	for node := range strings.SplitSeq(text, ",") {
		if node = strings.TrimSpace(node); node == "" {
			return errors.New("a node's name is empty")
		}
		*l = append(*l, node)
	}
	return nil
}

// labelSet takes one pair at a time, so that a value may hold commas.
type labelSet map[string]string

func (l *labelSet) String() string { return joinLabels(*l) }
func (l *labelSet) Type() string   { return "key=value" }
func (l *labelSet) Set(text string) error {
	key, value, paired := strings.Cut(text, "=")
	if !paired || key == "" {
		return errors.New("give key=value, such as team=web")
	}
	if _, repeated := (*l)[key]; repeated {
		return fmt.Errorf("the key %q is given more than once", key)
	}
	if *l == nil {
		*l = labelSet{}
	}
	(*l)[key] = value
	return nil
}

type positiveDuration time.Duration

func (d *positiveDuration) Type() string { return "duration" }
func (d *positiveDuration) String() string {
	if *d == 0 {
		return "0"
	}
	return time.Duration(*d).String()
}

func (d *positiveDuration) Set(text string) error {
	parsed, err := span.Parse(text)
	if err != nil || parsed <= 0 {
		return errors.New("give a duration above zero, such as 90s, 2h or 30d")
	}
	*d = positiveDuration(parsed)
	return nil
}

type instant time.Time

func (t *instant) Type() string { return "time" }
func (t *instant) String() string {
	if time.Time(*t).IsZero() {
		return ""
	}
	return time.Time(*t).Format(time.RFC3339)
}

func (t *instant) Set(text string) error {
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil || parsed.IsZero() {
		return errors.New("give an RFC 3339 time, such as 2030-01-31T18:00:00Z")
	}
	*t = instant(parsed)
	return nil
}

// waitFlags say whether to wait for a result, and for how long.
type waitFlags struct {
	wait  bool
	limit time.Duration
}

func (f *waitFlags) register(flags *pflag.FlagSet) {
	flags.BoolVarP(&f.wait, "wait", "w", false, "wait for the result")
	flags.Var((*positiveDuration)(&f.limit), "wait-timeout", "with --wait, exit 3 after this long; the request carries on")
}

func (f *waitFlags) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if f.limit == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, f.limit)
}

// explain puts the end of a wait in the user's terms.
func (f *waitFlags) explain(err error) error {
	switch {
	case errors.Is(err, context.Canceled):
		return errors.New("the wait was interrupted")
	case errors.Is(err, context.DeadlineExceeded):
		// Only the cause that the client gives after the context's own error is news.
		_, cause, _ := strings.Cut(err.Error(), context.DeadlineExceeded.Error())
		return fmt.Errorf("no result within %s%s", f.limit, cause)
	}
	return err
}

// submitFlags are shared by the commands that publish.
type submitFlags struct {
	waitFlags
	anyGroup bool
}

func (f *submitFlags) register(flags *pflag.FlagSet) {
	f.waitFlags.register(flags)
	flags.BoolVar(&f.anyGroup, "allow-unknown-group", false, "send even to a group that no worker has served yet")
}

// arguments accepts from least to most arguments, and otherwise shows which ones the command takes.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		for i, arg := range args {
			if arg == "" {
				return fmt.Errorf("argument %d is empty; usage: %s", i+1, cmd.UseLine())
			}
		}
		return nil
	}
}

// optional is the first argument, if there is one.
func optional(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}
