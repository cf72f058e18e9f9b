package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/scaler/scaler/internal/front/cli"
)

// printer is the only way to the terminal, and escapes whatever in its text a terminal would obey.
type printer struct {
	out io.Writer
	// notes takes what is meant for people: standard output, unless that is kept for JSON.
	notes    io.Writer
	warnings io.Writer
	json     bool
	// fault is the first failure to write standard output.
	fault error
}

func newPrinter(cmd *cobra.Command, asJSON bool) *printer {
	p := &printer{out: cmd.OutOrStdout(), notes: cmd.OutOrStdout(), warnings: cmd.ErrOrStderr(), json: asJSON}
	if asJSON {
		p.notes = p.warnings
	}
	return p
}

// linef prints one line for people.
func (p *printer) linef(format string, args ...any) {
	_, err := fmt.Fprintln(p.notes, cli.Printable(fmt.Sprintf(format, args...)))
	if !p.json {
		p.fault = cmp.Or(p.fault, err)
	}
}

// warnf prints one line that is no part of a command's answer.
func (p *printer) warnf(format string, args ...any) {
	_, _ = fmt.Fprintln(p.warnings, cli.Printable(fmt.Sprintf(format, args...)))
}

// table aligns rows, starting each with indent.
func (p *printer) table(indent string, rows [][]string) {
	var aligned strings.Builder
	writer := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			_, _ = fmt.Fprint(writer, cli.Printable(cell), "\t")
		}
		_, _ = fmt.Fprintln(writer)
	}
	_ = writer.Flush()
	for line := range strings.Lines(aligned.String()) {
		p.linef("%s%s", indent, strings.TrimRight(line, " \n"))
	}
}

// printJSON prints a value on one line.
func printJSON[T any](p *printer, value T) {
	encoded, err := json.Marshal(value)
	if err == nil {
		// encoding/json lets DEL, the C1 controls and the marks that reorder text through.
		var line bytes.Buffer
		for _, r := range string(encoded) {
			if cli.Unprintable(r) {
				fmt.Fprintf(&line, `\u%04x`, r)
			} else {
				line.WriteRune(r)
			}
		}
		line.WriteByte('\n')
		_, err = line.WriteTo(p.out)
	}
	p.fault = cmp.Or(p.fault, err)
}

// joinSome lists the first items and counts the rest.
func joinSome(items []string, most int) string {
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// shorten keeps a user's long text from pushing the rest of a line off the screen.
func shorten(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return text
}

// relative says how far a time is from now, as "in 5m" or "3s ago".
func relative(t, now time.Time) string {
	distance := t.Sub(now).Abs().Round(time.Second)
	text := distance.String()
	if distance >= 10*time.Minute {
		text = strings.TrimSuffix(distance.Round(time.Minute).String(), "0s")
	}
	switch {
	case distance == 0:
		return "now"
	case t.After(now):
		return "in " + text
	default:
		return text + " ago"
	}
}

// shellWord quotes text for a command that the user may paste.
func shellWord(text string) string {
	special := func(r rune) bool {
		return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:", r)
	}
	if strings.ContainsFunc(text, special) {
		return "'" + strings.ReplaceAll(cli.Printable(text), "'", `'\''`) + "'"
	}
	return text
}
