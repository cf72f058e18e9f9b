package github

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/front/connector"
)

// Options name a scale set, and the token or the App that may manage it.
type Options struct {
	// URL is the page of an organization, a repository or an enterprise.
	URL string
	// ScaleSet is what workflows give as runs-on. RunnerGroup is empty for the default one.
	ScaleSet, RunnerGroup string
	// Labels are further names for runs-on.
	Labels []string
	// Max is the most jobs that GitHub is asked to assign at once.
	Max int

	TokenFile connector.SecretFile
	// AppID is an App's client id, or its number.
	AppID          string
	InstallationID int64
	PrivateKeyFile connector.SecretFile

	// HTTP may be nil. Its Timeout is not used, as a wait for messages outlasts any usual one.
	HTTP *http.Client
	Log  zerolog.Logger
}

// scope is where the runners belong.
type scope struct {
	page, api string
	// kind and name make its path in the REST API.
	kind, name string
}

const (
	organization = "orgs"
	repository   = "repos"
	enterprise   = "enterprises"
)

var scopePath = regexp.MustCompile(`^[\w-][\w.-]*(/\.*[\w-][\w.-]*)?$`)

func parseScope(page string) (scope, error) {
	u, err := url.Parse(page)
	// The URL is not quoted, as it may hold a password.
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" || u.User != nil || u.RawQuery != "" || u.Fragment != "" ||
		!scopePath.MatchString(strings.Trim(u.Path, "/")) {
		return scope{}, errors.New("url must be like https://github.com/ORG, https://github.com/ORG/REPO or https://github.com/enterprises/NAME")
	}
	host, path := strings.ToLower(u.Host), strings.Trim(u.Path, "/")
	if host == "www.github.com" {
		host = "github.com"
	}
	s := scope{page: u.Scheme + "://" + host + "/" + path, api: u.Scheme + "://" + host + "/api/v3", kind: organization, name: path}
	if name := strings.TrimSuffix(host, ":"+u.Port()); name == "api.github.com" {
		return scope{}, errors.New("url must be the page at github.com, not the API's address")
	} else if name == "github.com" || strings.HasSuffix(name, ".ghe.com") {
		if u.Scheme != "https" {
			return scope{}, fmt.Errorf("url must begin with https:// for %s", name)
		}
		s.api = "https://api." + host
	}
	switch first, second, two := strings.Cut(path, "/"); {
	case two && strings.EqualFold(first, enterprise):
		s.kind, s.name = enterprise, second
	case two && (first == organization || first == "organizations"):
		return scope{}, fmt.Errorf("url must be the organization's own page: leave out /%s", first)
	case two:
		s.kind = repository
	}
	return s, nil
}

// check returns every fault at once.
func (o Options) check() (scope, error) {
	s, err := parseScope(o.URL)
	faults := []error{err}
	refuse := func(wrong bool, message string) {
		if wrong {
			faults = append(faults, errors.New(message))
		}
	}
	badLabel := func(label string) bool {
		return label == "" || len(label) > 256 || strings.ContainsFunc(label, func(c rune) bool { return c == ',' || c == ' ' || !unicode.IsPrint(c) })
	}
	refuse(badLabel(o.ScaleSet), "scaleSet must be the name that workflows give as runs-on: 1 to 256 bytes, with no space or comma")
	refuse(slices.ContainsFunc(o.Labels, badLabel), "each of labels must have 1 to 256 bytes, with no space or comma")
	refuse(s.kind == repository && !o.inDefaultGroup(), "a repository has no runner groups: leave runnerGroup out, or give an organization's url")
	refuse(o.Max < 1, "max must be at least 1")

	switch app := o.AppID != "" || o.InstallationID != 0 || o.PrivateKeyFile != ""; {
	case app == (o.TokenFile != ""):
		refuse(true, "give either tokenFile, or an App's appID, installationID and privateKeyFile")
	case app:
		refuse(o.AppID == "", "an App needs appID: its client id")
		refuse(o.InstallationID < 1, "an App needs installationID: the number that ends the address of its installation's page")
		refuse(o.PrivateKeyFile == "", "an App needs privateKeyFile")
		refuse(s.kind == enterprise, "an App cannot manage an enterprise's runners: give tokenFile, or an organization's url")
	}
	return s, errors.Join(faults...)
}

func (o Options) inDefaultGroup() bool {
	return o.RunnerGroup == "" || strings.EqualFold(o.RunnerGroup, "default")
}
