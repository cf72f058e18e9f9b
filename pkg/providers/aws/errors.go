package aws

import (
	"strings"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/internal/awsauth"
)

const codeValidation = "ValidationError"

// kinds has the error codes of Auto Scaling.
var kinds = map[string]providers.Kind{
	"ScalingActivityInProgress": providers.Busy,
	"ResourceContention":        providers.Busy,
	"ResourceInUse":             providers.Busy,
	"InstanceRefreshInProgress": providers.Busy,

	"InvalidNextToken":         providers.Transient,
	"LimitExceeded":            providers.Quota,
	"ServiceLinkedRoleFailure": providers.Permanent,
}

// invalid tells whether err is a ValidationError with one of the phrases, by which alone its causes differ.
func invalid(err error, phrases ...string) bool {
	refused := awsauth.RefusalOf(err)
	return refused.Code == codeValidation && mentions(refused.Message, phrases...)
}

func mentions(text string, phrases ...string) bool {
	text = strings.ToLower(text)
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			return true
		}
	}
	return false
}

// launchFailures are tried in order. An activity has no error code, only EC2's prose.
var launchFailures = []struct {
	kind    providers.Kind
	phrases []string
}{
	{providers.Transient, []string{"request limit exceeded", "requestlimitexceeded", "rate exceeded"}},
	{providers.Quota, []string{
		"vcpu limit", "limitexceeded", "limit exceeded", "your quota allows", "instance limit", "maxspotinstancecountexceeded",
		"max spot instance count exceeded", "pending verification", "account is currently blocked",
	}},
	{providers.OutOfStock, []string{
		"do not have sufficient", "insufficientinstancecapacity", "insufficient capacity", "no spot capacity", "unfulfillablecapacity",
		"unable to fulfill capacity", "spotmaxpricetoolow", "lower than the minimum required spot", "reservationcapacityexceeded",
		"not enough free addresses", "insufficientfreeaddresses",
	}},
	// Another of the group's zones may have the type.
	{providers.Transient, []string{"in your requested availability zone"}},
	{providers.Auth, []string{"not authorized", "unauthorizedoperation", "access denied"}},
	{providers.Permanent, []string{"does not exist", "not found", "notfound", "invalid", "not valid", "not supported"}},
}

func launchFailure(message string) error {
	kind := providers.Transient
	for _, class := range launchFailures {
		if mentions(message, class.phrases...) {
			kind = class.kind
			break
		}
	}
	return providers.Errorf(kind, "a launch failed: %s", awsauth.Tidy(message))
}
