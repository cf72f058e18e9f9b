// Package kinds reads connectors.yaml, and runs each connector with the protocol of its kind.
package kinds

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/base/span"
	"github.com/scaler/scaler/internal/base/userfile"
	"github.com/scaler/scaler/internal/front/connector"
	"github.com/scaler/scaler/internal/front/connector/gitea"
	"github.com/scaler/scaler/internal/front/connector/github"
	"github.com/scaler/scaler/internal/front/connector/slurm"
	"github.com/scaler/scaler/pkg/events"
)

const (
	mostNodes     = 5000
	leastDuration = 100 * time.Millisecond
)

// entry is one connector of the file. The tag "for" names the kinds that have a key, if not all do.
type entry struct {
	Kind   string   `yaml:"kind"`
	Groups []string `yaml:"group"`

	URL         string               `yaml:"url" for:"gitea github"`
	TokenFile   connector.SecretFile `yaml:"tokenFile" for:"gitea github"`
	Labels      []string             `yaml:"labels" for:"gitea github"`
	Max         int                  `yaml:"max" for:"gitea github"`
	Poll        span.Duration        `yaml:"poll" for:"gitea github"`
	ShrinkDelay span.Duration        `yaml:"shrinkDelay" for:"gitea github"`
	IdleTimeout span.Duration        `yaml:"idleTimeout" for:"gitea github"`

	Scope             string               `yaml:"scope" for:"gitea"`
	WebhookSecretFile connector.SecretFile `yaml:"webhookSecretFile" for:"gitea"`

	ScaleSet       string               `yaml:"scaleSet" for:"github"`
	RunnerGroup    string               `yaml:"runnerGroup" for:"github"`
	AppID          string               `yaml:"appID" for:"github"`
	InstallationID int64                `yaml:"installationID" for:"github"`
	PrivateKeyFile connector.SecretFile `yaml:"privateKeyFile" for:"github"`

	MungeKeyFile connector.SecretFile `yaml:"mungeKeyFile" for:"slurm"`
}

// Load reads a file and the credentials that it names, and contacts nothing.
func Load(path string, namespace events.Namespace, log zerolog.Logger) (*Set, error) {
	var file struct {
		Connectors map[string]entry `yaml:"connectors"`
	}
	if err := userfile.DecodeYAML(path, &file); err != nil {
		return nil, err
	}
	if len(file.Connectors) == 0 {
		return nil, fmt.Errorf("%s has no connectors", path)
	}
	set, served := &Set{}, map[string]string{}
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(file.Connectors)) {
		e := file.Connectors[name]
		e.Kind = strings.ToLower(e.Kind)
		for _, secret := range []*connector.SecretFile{&e.TokenFile, &e.WebhookSecretFile, &e.PrivateKeyFile, &e.MungeKeyFile} {
			if *secret != "" && !filepath.IsAbs(string(*secret)) {
				*secret = connector.SecretFile(filepath.Join(filepath.Dir(path), string(*secret)))
			}
		}
		m, err := e.open(name, namespace, log.With().Str("connector", name).Logger())
		if jobs := strings.ToLower(strings.TrimRight(e.URL, "/") + " " + e.RunnerGroup + " " + e.ScaleSet); e.ScaleSet != "" {
			if other, taken := served[jobs]; taken {
				err = errors.Join(err, fmt.Errorf("scaleSet: %s has the same, and a scale set takes one listener", other))
			}
			served[jobs] = name
		}
		set.members, faults = append(set.members, m), append(faults, about(path+": "+name, err))
	}
	return set, errors.Join(faults...)
}

func (e entry) open(name string, namespace events.Namespace, log zerolog.Logger) (m *member, err error) {
	m = &member{log: log, webhookSecret: e.WebhookSecretFile, Settings: connector.Settings{
		Name: name, Group: strings.Join(e.Groups, ","), Kind: e.Kind, Namespace: string(namespace), Max: e.Max,
		Poll:        cmp.Or(time.Duration(e.Poll), 2*time.Second),
		ShrinkDelay: cmp.Or(time.Duration(e.ShrinkDelay), 30*time.Second),
		IdleTimeout: cmp.Or(time.Duration(e.IdleTimeout), 10*time.Minute),
	}}
	switch e.Kind {
	case "gitea":
		// A redirect could take a credential to another host.
		web := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
		m.system, err = gitea.New(gitea.Options{
			URL: e.URL, Scope: e.Scope, Labels: e.Labels, TokenFile: e.TokenFile, Max: e.Max, RunnerPrefix: m.RunnerPrefix(), HTTP: web,
		})
	case "github":
		m.system, err = github.New(github.Options{
			URL: e.URL, ScaleSet: e.ScaleSet, RunnerGroup: e.RunnerGroup, Labels: e.Labels, Max: e.Max, TokenFile: e.TokenFile,
			AppID: e.AppID, InstallationID: e.InstallationID, PrivateKeyFile: e.PrivateKeyFile, Log: log,
		})
	case "slurm":
		m.slurm = &slurm.Machines{Groups: e.Groups, Source: name, MungeKey: e.MungeKeyFile, Log: log}
		_, err = m.slurm.Key()
	default:
		return m, errors.New("kind must be gitea, github or slurm")
	}
	return m, errors.Join(err, e.check(m.Settings))
}

func (e entry) check(s connector.Settings) error {
	var faults []error
	for field, value := range reflect.ValueOf(e).Fields() {
		if kinds := field.Tag.Get("for"); kinds != "" && !strings.Contains(kinds, e.Kind) && !value.IsZero() {
			faults = append(faults, fmt.Errorf("%s is no key of the kind %s", field.Tag.Get("yaml"), e.Kind))
		}
	}
	if s.Name == "" || events.Token(s.Name) != s.Name {
		faults = append(faults, errors.New("its name is a source and part of a URL, so use only letters, digits, - and _"))
	}
	if len(e.Groups) == 0 || (len(e.Groups) > 1 && e.Kind != "slurm") {
		faults = append(faults, errors.New("group is required: the one group or pool that has the machines"))
	}
	for _, group := range e.Groups {
		faults = append(faults, about("group", events.ValidateGroup(group)))
	}
	if e.Kind != "slurm" && (s.Max < 1 || s.Max > mostNodes) {
		faults = append(faults, fmt.Errorf("max is required: the most machines at once, from 1 to %d", mostNodes))
	}
	if min(s.Poll, s.ShrinkDelay, s.IdleTimeout) < leastDuration {
		faults = append(faults, fmt.Errorf("poll, shrinkDelay and idleTimeout must each be at least %s", leastDuration))
	}
	if e.WebhookSecretFile != "" {
		if _, err := e.WebhookSecretFile.Read(); err != nil {
			faults = append(faults, fmt.Errorf("webhookSecretFile: %w", err))
		}
	}
	return errors.Join(faults...)
}

// about begins each line of a fault with its place.
func about(place string, err error) error {
	if err == nil {
		return nil
	}
	return errors.New(place + ": " + strings.ReplaceAll(err.Error(), "\n", "\n"+place+": "))
}
