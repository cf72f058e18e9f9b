package hetzner

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

const maxUserDataBytes = 32 << 10

type spec struct {
	ServerType     string            `json:"serverType"`
	Image          string            `json:"image"`
	Location       string            `json:"location"`
	UserData       string            `json:"userData"`
	UserDataFile   string            `json:"userDataFile"`
	SSHKeys        []string          `json:"sshKeys"`
	Networks       []string          `json:"networks"`
	Firewalls      []string          `json:"firewalls"`
	PlacementGroup string            `json:"placementGroup"`
	PublicIPv4     bool              `json:"publicIPv4"`
	PublicIPv6     bool              `json:"publicIPv6"`
	Labels         map[string]string `json:"labels"`
}

func readSpec(values providers.Values) (spec, error) {
	s := spec{PublicIPv4: true, PublicIPv6: true}
	err := values.Decode(&s)
	// Hetzner's console and price list write these in capitals, and its API does not.
	s.ServerType, s.Location = strings.ToLower(s.ServerType), strings.ToLower(s.Location)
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
	if _, err := s.userData(); err != nil && s.UserDataFile != "" {
		fault("userDataFile", "%v", err)
	} else if err != nil {
		fault("userData", "%v", err)
	}
	if !s.PublicIPv4 && !s.PublicIPv6 && len(s.Networks) == 0 {
		fault("publicIPv4", "a server with no public address needs one of networks")
	}
	for _, key := range slices.Sorted(maps.Keys(s.Labels)) {
		switch {
		case key == groupLabel || strings.HasPrefix(key, ownPrefix) || strings.HasPrefix(key, "hetzner.cloud/"):
			fault("labels", "%q is reserved", key)
		case !isLabel(key, s.Labels[key]):
			fault("labels", "%q: want a name and a value of %s", key, labelShape)
		}
	}
	return faults
}

func (s spec) userData() (string, error) {
	if s.UserData != "" && s.UserDataFile != "" {
		return "", providers.Errorf(providers.Permanent, "give userData or userDataFile, not both")
	}
	text, fits, err := kit.ReadUserData(s.UserData, s.UserDataFile, maxUserDataBytes)
	switch {
	case err != nil:
		return "", err
	case !fits:
		return "", providers.Errorf(providers.Permanent, "the user data is larger than Hetzner's limit of %d KiB", maxUserDataBytes>>10)
	case !utf8.ValidString(text):
		return "", providers.Errorf(providers.Permanent, "the user data is not UTF-8 text, which is all that the API carries")
	}
	return text, nil
}
