package cli

import (
	"strconv"
	"strings"
	"unicode"
)

// Printable makes text safe for one line of a terminal: line breaks, escape sequences and the marks that
// reorder text come out as Go escapes, and invalid UTF-8 as the replacement character.
func Printable(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if Unprintable(r) {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// Unprintable reports whether a terminal would obey r instead of showing it.
func Unprintable(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// printableLines is [Printable] for a message that is laid out with line breaks and tabs.
func printableLines(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "\t", "  "), "\n")
	for i, line := range lines {
		lines[i] = Printable(line)
	}
	return strings.Join(lines, "\n")
}
