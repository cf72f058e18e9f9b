package ec2

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

const (
	onDemand, spot = "onDemand", "spot"

	maxUserData = 16 << 10
	// maxTags leaves, of EC2's 50, room for scaler's own.
	maxTags, maxTagKey, maxTagValue = 45, 128, 256
)

var (
	templateIDShape = regexp.MustCompile(`^lt-[0-9a-f]{8,17}$`)
	versionShape    = regexp.MustCompile(`^([1-9]\d*|\$Default|\$Latest)$`)
	typeShape       = regexp.MustCompile(`^[a-z0-9-]+\.[a-z0-9-]+$`)
	subnetShape     = regexp.MustCompile(`^subnet-[0-9a-z]+$`)
)

// templateRef is a version of a launch template, as a spec names it.
type templateRef struct {
	Template string `json:"launchTemplate"`
	Version  string `json:"launchTemplateVersion"`
}

// nameOrID has one of the two, as EC2 takes no more.
func (r templateRef) nameOrID() (name, id *string) {
	if templateIDShape.MatchString(r.Template) {
		return nil, &r.Template
	}
	return &r.Template, nil
}

type spec struct {
	templateRef
	Types         []string          `json:"instanceTypes"`
	Subnets       []string          `json:"subnets"`
	Market        string            `json:"market"`
	CloudInit     string            `json:"cloudInit"`
	CloudInitFile string            `json:"cloudInitFile"`
	Tags          map[string]string `json:"tags"`
}

func readSpec(values providers.Values) (s spec, err error) {
	err = values.Decode(&s)
	s.Version = cmp.Or(s.Version, "$Default")
	return s, err
}

func checkSpec(values providers.Values) (faults []providers.Fault) {
	s, err := readSpec(values)
	// A value of the wrong type is reported from its Field.
	if err != nil {
		return nil
	}
	fault := func(field, format string, args ...any) {
		faults = append(faults, providers.Fault{Field: field, Message: fmt.Sprintf(format, args...)})
	}
	checkList := func(field string, list []string, shape *regexp.Regexp, want string) {
		for i, item := range list {
			if !shape.MatchString(item) {
				fault(field, "%q: want %s", item, want)
			} else if slices.Contains(list[:i], item) {
				fault(field, "%s is named twice", item)
			}
		}
	}
	checkList("launchTemplateVersion", []string{s.Version}, versionShape, "a version's number, $Latest or $Default")
	checkList("instanceTypes", s.Types, typeShape, "an instance type, such as c7i.large")
	checkList("subnets", s.Subnets, subnetShape, "a subnet's id, such as subnet-0a1b2c3d")
	if _, err := s.userData(); err != nil && s.CloudInitFile != "" {
		fault("cloudInitFile", "%v", err)
	} else if err != nil {
		fault("cloudInit", "%v", err)
	}
	if len(s.Tags) > maxTags {
		fault("tags", "want at most %d tags, as scaler needs the rest of EC2's 50", maxTags)
	}
	for _, key := range slices.Sorted(maps.Keys(s.Tags)) {
		switch {
		case strings.HasPrefix(key, ownPrefix) || strings.HasPrefix(strings.ToLower(key), "aws:"):
			fault("tags", "%q is reserved", key)
		case key == "" || utf8.RuneCountInString(key) > maxTagKey || utf8.RuneCountInString(s.Tags[key]) > maxTagValue:
			fault("tags", "%q: want a key of 1 to %d characters, and a value of up to %d", key, maxTagKey, maxTagValue)
		}
	}
	return faults
}

func (s spec) userData() (string, error) {
	if s.CloudInit != "" && s.CloudInitFile != "" {
		return "", providers.Errorf(providers.Permanent, "give cloudInit or cloudInitFile, not both")
	}
	text, fits, err := kit.ReadUserData(s.CloudInit, s.CloudInitFile, maxUserData)
	switch {
	case err != nil:
		return "", err
	case !fits:
		return "", providers.Errorf(providers.Permanent, "the user data is larger than EC2's limit of %d KiB", maxUserData>>10)
	case !utf8.ValidString(text):
		return "", providers.Errorf(providers.Permanent, "the user data is not UTF-8 text: put compressed user data in the launch template")
	}
	return text, nil
}
