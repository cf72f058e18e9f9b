// Package cli holds what scaler's programs share: NATS flags, a lasting connection, the log, variables for flags, exit codes and the version.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// The exit codes that [Execute] chooses by itself.
const (
	ExitFailure = 1
	ExitUsage   = 2
)

// ExitError ends the program with Code. With a nil Err nothing is printed. Return it as a value or as a pointer.
type ExitError struct {
	Code int
	Err  error
}

func (e ExitError) Error() string {
	if e.Err == nil {
		return ""
	}
	return e.Err.Error()
}

func (e ExitError) Unwrap() error { return e.Err }

// Execute runs a command line and returns its exit code. A flag that is not given takes the value of its SCALER_*
// variable. An error is printed once, to the command's error stream. Its code is that of the [ExitError] in it;
// without one, 2 if the command line was refused and 1 if the command ran.
func Execute(ctx context.Context, root *cobra.Command, args []string) int {
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetArgs(append([]string{}, args...)) // Given nil, cobra reads os.Args.
	started := false
	prepare(root, &started)

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if message := strings.TrimRight(err.Error(), "\n"); message != "" {
		root.PrintErrf("%s: %s\n", root.Name(), printableLines(message))
	}
	if exit, ok := errors.AsType[ExitError](err); ok {
		return exit.Code
	}
	if exit, ok := errors.AsType[*ExitError](err); ok {
		return exit.Code
	}
	if started {
		return ExitFailure
	}
	root.PrintErrf("Run '%s --help' for usage.\n", cmd.CommandPath())
	return ExitUsage
}

// prepare ties the flags of a command and of those below it to their variables, and notes when one of them starts.
func prepare(cmd *cobra.Command, started *bool) {
	prepareFlag := func(flag *pflag.Flag) {
		takeDays(flag)
		if suffix := " [$" + variable(flag) + "]"; hasVariable(flag) && !strings.HasSuffix(flag.Usage, suffix) {
			flag.Usage += suffix
		}
	}
	cmd.Flags().VisitAll(prepareFlag)
	cmd.PersistentFlags().VisitAll(prepareFlag)

	// cobra runs only the nearest of these hooks, and does so before it checks for required flags.
	if hook := cmd.PersistentPreRunE; hook != nil || !cmd.HasParent() {
		cmd.PersistentPreRunE = func(cmd *cobra.Command, args []string) error {
			if err := ApplyVariables(cmd); err != nil || hook == nil {
				return err
			}
			return hook(cmd, args)
		}
	}
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return run(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		prepare(sub, started)
	}
}

// ApplyVariables sets each flag that was not given from its variable; an empty variable counts as unset.
// [Execute] does this before a command runs, but a shell completion function has to ask for it.
func ApplyVariables(cmd *cobra.Command) error {
	var faults []error
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		value := os.Getenv(variable(flag))
		if flag.Changed || value == "" || !hasVariable(flag) {
			return
		}
		if err := cmd.Flags().Set(flag.Name, value); err != nil {
			faults = append(faults, fmt.Errorf("$%s: %w", variable(flag), err))
		}
	})
	return errors.Join(faults...)
}

func variable(flag *pflag.Flag) string {
	return "SCALER_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

// hasVariable leaves out the flags that replace a command: SCALER_VERSION is a likely name in an install script.
func hasVariable(flag *pflag.Flag) bool {
	return flag.Name != "help" && flag.Name != "version"
}
