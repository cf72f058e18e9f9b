package awsauth

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

// Fields are the keys of an account that say where it is and how to sign in.
func Fields() []providers.Field {
	return slices.Concat(
		[]providers.Field{
			{Name: "region", Type: providers.String, Locates: true, Help: "the region, such as eu-west-1; default $AWS_REGION or $AWS_DEFAULT_REGION"},
			{Name: "auth", Type: providers.String, OneOf: []string{byAccessKey, byWebIdentity, byContainer, byInstanceRole}, Help: "how to sign in; default an access key"},
		},
		kit.SecretFields("accessKeyID", "the access key's id"),
		kit.SecretFields("secretAccessKey", "the access key's secret"),
		kit.SecretFields("sessionToken", "the session token of a temporary access key"),
		[]providers.Field{
			{Name: "roleARN", Type: providers.String, Help: "with auth: webIdentity, the role to assume; default $AWS_ROLE_ARN"},
			{Name: "webIdentityTokenFile", Type: providers.Path, Help: "with auth: webIdentity, the file that holds the token; default $AWS_WEB_IDENTITY_TOKEN_FILE"},
			{Name: "assumeRoleARN", Type: providers.String, Help: "a role to assume once signed in, whose permissions every call then has"},
			{Name: "externalID", Type: providers.String, Private: true, Help: "with assumeRoleARN, the external id that the role's trust policy asks for"},
			{Name: "stsEndpoint", Type: providers.String, Help: "with auth: webIdentity or assumeRoleARN, the base URL of STS; default the region's own"},
		},
	)
}

type settings struct {
	Region               string `json:"region"`
	Auth                 string `json:"auth"`
	AccessKeyIDEnv       string `json:"accessKeyIDEnv"`
	AccessKeyIDFile      string `json:"accessKeyIDFile"`
	SecretAccessKeyEnv   string `json:"secretAccessKeyEnv"`
	SecretAccessKeyFile  string `json:"secretAccessKeyFile"`
	SessionTokenEnv      string `json:"sessionTokenEnv"`
	SessionTokenFile     string `json:"sessionTokenFile"`
	RoleARN              string `json:"roleARN"`
	WebIdentityTokenFile string `json:"webIdentityTokenFile"`
	AssumeRoleARN        string `json:"assumeRoleARN"`
	ExternalID           string `json:"externalID"`
	STSEndpoint          string `json:"stsEndpoint"`
}

func (s settings) namesKey() bool {
	return cmp.Or(s.AccessKeyIDEnv, s.AccessKeyIDFile, s.SecretAccessKeyEnv, s.SecretAccessKeyFile) != ""
}

func (s settings) namesToken() bool { return cmp.Or(s.SessionTokenEnv, s.SessionTokenFile) != "" }

var (
	regionShape     = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)
	roleShape       = regexp.MustCompile(`^arn:[a-z-]+:iam::\d{12}:role/[!-~]+$`)
	externalIDShape = regexp.MustCompile(`^[\w+=,.@:/-]{2,}$`)
)

const maxExternalID = 1224

// Check finds the faults in the keys of [Fields].
func Check(values providers.Values) (faults []providers.Fault) {
	var s settings
	if err := values.Decode(&s); err != nil {
		return []providers.Fault{{Message: err.Error()}}
	}
	fault := func(found bool, field, message string) {
		if found {
			faults = append(faults, providers.Fault{Field: field, Message: message})
		}
	}
	fault(s.Region != "" && !regionShape.MatchString(s.Region), "region", "want a region such as eu-west-1")
	fault((s.namesKey() || s.namesToken()) && s.Auth != "" && s.Auth != byAccessKey, "auth", "the account also names an access key, which would not be used")
	fault(s.RoleARN != "" && s.Auth != byWebIdentity, "roleARN", "needs auth: webIdentity; to assume a role with other credentials, use assumeRoleARN")
	fault(s.WebIdentityTokenFile != "" && s.Auth != byWebIdentity, "webIdentityTokenFile", "needs auth: webIdentity")
	fault(s.AssumeRoleARN != "" && !roleShape.MatchString(s.AssumeRoleARN), "assumeRoleARN", "want a role's ARN, such as arn:aws:iam::111122223333:role/scaler")
	fault(s.ExternalID != "" && s.AssumeRoleARN == "", "externalID", "needs assumeRoleARN")
	fault(s.ExternalID != "" && (!externalIDShape.MatchString(s.ExternalID) || len(s.ExternalID) > maxExternalID), "externalID", "want 2 to 1,224 letters, digits and _+=,.@:/-")
	fault(s.STSEndpoint != "" && s.Auth != byWebIdentity && s.AssumeRoleARN == "", "stsEndpoint", "needs auth: webIdentity, or assumeRoleARN")
	return append(faults, CheckEndpoint("sts", s.STSEndpoint)...)
}

// CheckEndpoint checks the key <service>Endpoint, which may be empty.
func CheckEndpoint(service, address string) []providers.Fault {
	if address == "" || IsBaseURL(address) {
		return nil
	}
	return []providers.Fault{{Field: service + "Endpoint", Message: "want a URL such as https://" + service + ".eu-west-1.amazonaws.com"}}
}

// IsBaseURL tells whether text is an HTTP or HTTPS address.
func IsBaseURL(text string) bool {
	parsed, err := url.Parse(text)
	return err == nil && parsed.Host != "" && (parsed.Scheme == "http" || parsed.Scheme == "https")
}

// Optional is nil for "", as the SDK wants of a value that is not set.
func Optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
