package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"golang.org/x/term"
)

var (
	logLevels  = []string{"trace", "debug", "info", "warn", "error"}
	logFormats = []string{"auto", "json", "console"}
)

func init() {
	// zerolog offers this setting only as a global. Whole seconds cannot order the lines of two workers.
	zerolog.TimeFieldFormat = "2006-01-02T15:04:05.000Z07:00"
}

// LogFlags set up the log of a program that serves.
type LogFlags struct{ level, format string }

// Register adds the flags to a command.
func (f *LogFlags) Register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.level, "log-level", "info", "least `level` to log: "+strings.Join(logLevels, ", "))
	cmd.Flags().StringVar(&f.format, "log-format", "auto", "log `format`: json, console, or auto for console on a terminal only")
	for flag, choices := range map[string][]string{"log-level": logLevels, "log-format": logFormats} {
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
	}
}

// Logger returns a log that is safe for concurrent use, or what is wrong with the flags.
func (f *LogFlags) Logger(out io.Writer) (zerolog.Logger, error) {
	levelName, format := strings.ToLower(f.level), strings.ToLower(f.format)
	if err := errors.Join(oneOf("--log-level", levelName, logLevels), oneOf("--log-format", format, logFormats)); err != nil {
		return zerolog.Nop(), err
	}
	level, err := zerolog.ParseLevel(levelName)
	if err != nil {
		return zerolog.Nop(), err
	}
	file, isFile := out.(*os.File)
	terminal := isFile && term.IsTerminal(int(file.Fd()))
	if format == "console" || format == "auto" && terminal {
		out = zerolog.ConsoleWriter{Out: out, NoColor: !terminal, TimeFormat: time.TimeOnly, FormatPrepare: escapeMessage, FormatFieldValue: escapeValue}
	}
	return zerolog.New(zerolog.SyncWriter(out)).Level(level).With().Timestamp().Logger(), nil
}

// escapeValue and escapeMessage keep what senders and providers wrote from steering the terminal.
func escapeValue(value any) string { return Printable(fmt.Sprintf("%s", value)) }

func escapeMessage(line map[string]any) error {
	if message, ok := line[zerolog.MessageFieldName].(string); ok {
		line[zerolog.MessageFieldName] = Printable(message)
	}
	return nil
}

func oneOf(flag, value string, choices []string) error {
	if slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("%s: %q is not one of %s", flag, value, strings.Join(choices, ", "))
}
