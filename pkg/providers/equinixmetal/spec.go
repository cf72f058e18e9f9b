package equinixmetal

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"regexp"
	"strings"
	"text/template"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

const (
	requireReservation     = "require"
	preferReservation      = "prefer"
	defaultHostnamePattern = "k8s-{{.ClusterName}}-{{.NodeGroup}}-{{.RandString8}}"
	maxCloudInitBytes      = 1 << 20
)

var (
	hostnameShape = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$`)
	templateLine  = regexp.MustCompile(`^template: cloudInit:(\d+)`)
)

type spec struct {
	Metro           string `json:"metro"`
	Plan            string `json:"plan"`
	OS              string `json:"os"`
	Billing         string `json:"billing"`
	Reservation     string `json:"reservation"`
	HostnamePattern string `json:"hostnamePattern"`
	CloudInit       string `json:"cloudInit"`
	CloudInitFile   string `json:"cloudInitFile"`
}

func checkSpec(values providers.Values) (faults []providers.Fault) {
	var s spec
	// A value of the wrong type is reported from its Field.
	if values.Decode(&s) != nil {
		return nil
	}
	if _, err := s.hostname("cluster", "group"); err != nil {
		faults = append(faults, providers.Fault{Field: "hostnamePattern", Message: err.Error()})
	}
	if _, err := s.userData(&bootVariables{NodeGroup: "group"}); err != nil {
		field := "cloudInit"
		if s.CloudInitFile != "" {
			field = "cloudInitFile"
		}
		faults = append(faults, providers.Fault{Field: field, Message: err.Error()})
	}
	return faults
}

// hostname is random rather than derived from the step, or a twin would join the cluster under its sibling's name.
func (s spec) hostname(cluster, group string) (string, error) {
	letters := make([]byte, 8)
	for i := range letters {
		letters[i] = 'a' + rand.N[byte](26)
	}
	var text strings.Builder
	pattern, err := template.New("hostnamePattern").Parse(cmp.Or(s.HostnamePattern, defaultHostnamePattern))
	if err == nil {
		err = pattern.Execute(&text, struct{ ClusterName, NodeGroup, RandString8 string }{cluster, group, string(letters)})
	}
	if err != nil {
		return "", providers.Errorf(providers.Permanent, "want a template of .ClusterName, .NodeGroup and .RandString8: %w", err)
	}
	// Group names may hold capitals and underscores, which Kubernetes' node names may not.
	hostname := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(text.String())), "_", "-")
	if !hostnameShape.MatchString(hostname) {
		return "", providers.Errorf(providers.Permanent, "the hostname pattern gives %q, which is not a hostname", hostname)
	}
	return hostname, nil
}

// keepPlaceholders lets {{scaler.token}} and its like through the template, to be filled in for each device.
var keepPlaceholders = template.FuncMap{"scaler": func() map[string]string {
	return map[string]string{"token": "{{scaler.token}}", "url": "{{scaler.url}}", "name": "{{scaler.name}}", "group": "{{scaler.group}}"}
}}

// userData fills in the cloud-init template.
func (s spec) userData(variables *bootVariables) (string, error) {
	source, err := s.cloudInitSource()
	if err != nil {
		return "", err
	}
	var text strings.Builder
	parsed, err := template.New("cloudInit").Funcs(keepPlaceholders).Option("missingkey=error").Parse(source)
	if err == nil {
		err = parsed.Execute(&text, variables)
	}
	if err == nil {
		return text.String(), nil
	}
	if unset, ok := errors.AsType[*providers.Error](err); ok {
		return "", providers.Errorf(unset.Kind, "fill in the cloud-init template: %w", unset)
	}
	// The library's message quotes the template, so only its line number is kept.
	place := ""
	if line := templateLine.FindStringSubmatch(err.Error()); line != nil {
		place = " at its line " + line[1]
	}
	return "", providers.Errorf(providers.Permanent, "the cloud-init template is wrong%s: want a Go template of "+
		".BootstrapTokenID, .BootstrapTokenSecret, .APIServerEndpoint and .NodeGroup, or scaler.token, scaler.url, scaler.name and scaler.group", place)
}

func (s spec) cloudInitSource() (string, error) {
	if s.CloudInit != "" && s.CloudInitFile != "" {
		return "", providers.Errorf(providers.Permanent, "give cloudInit or cloudInitFile, not both")
	}
	text, fits, err := kit.ReadUserData(s.CloudInit, s.CloudInitFile, maxCloudInitBytes)
	if err == nil && !fits {
		err = providers.Errorf(providers.Permanent, "the cloud-init template is larger than %d MiB", maxCloudInitBytes>>20)
	}
	return text, err
}

// bootVariables are what a cloud-init template sees. They are methods so that only those that it uses must be set.
type bootVariables struct {
	NodeGroup string
	// account is nil while a template is only being checked.
	account *settings
	secrets []string
}

const placeholder = "placeholder-value"

// APIServerEndpoint is the account's apiServerEndpoint.
func (v *bootVariables) APIServerEndpoint() (string, error) {
	switch {
	case v.account == nil:
		return placeholder + ":6443", nil
	case v.account.APIServerEndpoint == "":
		return "", providers.Errorf(providers.Permanent, "it uses .APIServerEndpoint, but the account has no apiServerEndpoint")
	}
	return v.account.APIServerEndpoint, nil
}

// BootstrapTokenID is the public half of the token with which a node joins.
func (v *bootVariables) BootstrapTokenID() (string, error) {
	if v.account == nil {
		return placeholder, nil
	}
	return v.read(kit.Secret{Env: v.account.BootstrapTokenIDEnv, File: v.account.BootstrapTokenIDFile}, "BOOTSTRAP_TOKEN_ID")
}

// BootstrapTokenSecret is its other half.
func (v *bootVariables) BootstrapTokenSecret() (string, error) {
	if v.account == nil {
		return placeholder, nil
	}
	return v.read(kit.Secret{Env: v.account.BootstrapTokenSecretEnv, File: v.account.BootstrapTokenSecretFile}, "BOOTSTRAP_TOKEN_SECRET")
}

func (v *bootVariables) read(secret kit.Secret, defaultVar string) (string, error) {
	value, err := secret.Read(defaultVar)
	v.secrets = append(v.secrets, value)
	return value, err
}
