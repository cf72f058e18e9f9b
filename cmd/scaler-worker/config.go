package main

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/base/userfile"
	"github.com/scaler/scaler/internal/config"
	"github.com/scaler/scaler/internal/front/cli"
	"github.com/scaler/scaler/pkg/providers"
)

// demoConfig is what a worker serves without --config. It is read as if it lay in the data directory.
const demoConfig = `
accounts:
  local: {provider: local, dir: ./nodes}
groups:
  demo: {account: local, max: 10, pollInterval: 250ms, spec: {instanceType: small, bootTime: 1s}}
`

// configFile is a checked configuration, and where it came from.
type configFile struct {
	*config.Config
	name string
	dir  string
	data []byte
}

func readConfig(path string, drivers []providers.Driver) (*configFile, error) {
	data, err := userfile.Read(path, config.MaxFileMiB)
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	return parseConfig(path, filepath.Dir(path), data, drivers)
}

func parseConfig(name, dir string, data []byte, drivers []providers.Driver) (*configFile, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	file := &configFile{name: name, dir: dir, data: data}
	file.Config, err = config.Parse(data, dir, drivers)
	if faults, ok := errors.AsType[config.Faults](err); ok {
		lines := []string{fmt.Sprintf("%s has %s:", name, count(len(faults), "fault"))}
		for _, fault := range faults {
			lines = append(lines, file.describe(fault, ""))
		}
		return nil, errors.New(strings.Join(lines, "\n"))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return file, nil
}

// describe puts a fault on one line, in the file:line form that editors follow.
func (f *configFile) describe(fault config.Fault, label string) string {
	parts := []string{fmt.Sprintf("%s:%d", f.name, max(fault.Line, 1)), label, fault.Path, fault.Message}
	return cli.Printable(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": "))
}

func (f *configFile) logWarnings(log zerolog.Logger) {
	for _, warning := range f.Warnings {
		log.Warn().Msg(f.describe(warning, ""))
	}
}

// cloudAccounts names the accounts whose machines cost money.
func (f *configFile) cloudAccounts() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.Accounts)), func(name string) bool { return !f.Accounts[name].Driver.Cloud })
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
