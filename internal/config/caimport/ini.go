package caimport

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/gcfg.v1"
	"gopkg.in/warnings.v0"

	"github.com/scaler/scaler/internal/base/userfile"
)

const (
	maxINIMiB = 4
	// With more than maxUnknownKeys, it is some other file.
	maxUnknownKeys = 100
)

// A name this long is a stray line of some value, which may be secret.
var longName = regexp.MustCompile(`"[^" ]{25,}"`)

// readINI fills a struct with cluster-autoscaler's own parser, so that quotes and comments mean what they did there.
func readINI[T any](path string, into *T) error {
	data, err := userfile.Read(path, maxINIMiB)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		return fmt.Errorf("--cloud-config: %w", err)
	}
	if err := parseINI(string(data), into); err != nil {
		return fmt.Errorf("--cloud-config: %s: %s", path, describe(err))
	}
	return nil
}

func parseINI[T any](text string, into *T) (err error) {
	defer func() {
		// gcfg panics on some misplaced quotes and backslashes.
		if recover() != nil {
			err = errors.New(`a value has a stray " or \`)
		}
	}()
	return gcfg.ReadStringInto(into, strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text))
}

func describe(err error) string {
	if fatal := gcfg.FatalOnly(err); fatal != nil {
		return "not INI as cluster-autoscaler reads it: " + longName.ReplaceAllString(fatal.Error(), `"…"`)
	}
	var unknown []string
	for _, warning := range warnings.WarningsOnly(err) {
		place := longName.ReplaceAllString(strings.TrimPrefix(warning.Error(), "can't store data at "), `"…"`)
		if !slices.Contains(unknown, place) {
			unknown = append(unknown, place)
		}
		if len(unknown) == maxUnknownKeys {
			unknown[len(unknown)-1] += ", and perhaps more"
			break
		}
	}
	return "cluster-autoscaler knows no " + strings.Join(unknown, "; no ")
}
