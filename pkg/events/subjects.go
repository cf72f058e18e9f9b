package events

import (
	"cmp"
	"fmt"
	"strings"
)

// Namespace is the first token of every subject and, in upper case, the start of every stream's name.
type Namespace string

// DefaultNamespace is the namespace of an installation that names none.
const DefaultNamespace Namespace = "scale"

const requestInfix = ".request."

// Validate says why n cannot be a namespace, or returns nil.
func (n Namespace) Validate() error {
	if !isGroupName(string(n)) {
		return fmt.Errorf("namespace %s must be %s", quote(string(n)), groupRule)
	}
	return nil
}

// RequestsStream names the stream of requests.
func (n Namespace) RequestsStream() string { return strings.ToUpper(string(n)) + "_REQUESTS" }

// ResultsStream names the stream of results.
func (n Namespace) ResultsStream() string { return strings.ToUpper(string(n)) + "_RESULTS" }

// EventsStream names the stream of progress events.
func (n Namespace) EventsStream() string { return strings.ToUpper(string(n)) + "_EVENTS" }

// RequestSubject is where source sends its requests for group. With an empty source it is the short form,
// which leaves the source to the body.
func (n Namespace) RequestSubject(group, source string) string {
	if source == "" {
		return string(n) + requestInfix + group
	}
	return string(n) + requestInfix + group + "." + Token(source)
}

// ResultSubject is where a request's result is published.
func (n Namespace) ResultSubject(k Key, outcome Outcome) string {
	return string(n) + ".result." + k.Group + "." + k.Source + "." + k.ID + "." + string(outcome)
}

// ResultFilter matches the result of k, whatever its outcome. An empty field of k matches anything.
func (n Namespace) ResultFilter(k Key) string {
	return n.ResultSubject(Key{Group: cmp.Or(k.Group, "*"), Source: cmp.Or(k.Source, "*"), ID: cmp.Or(k.ID, "*")}, "*")
}

// EventSubject is where progress events of one kind are published. group is a token, such as [Key.Group].
func (n Namespace) EventSubject(group string, kind Kind) string {
	return string(n) + ".event." + group + "." + string(kind)
}

// DrainSubject is where a worker asks whether a node of group may go.
func (n Namespace) DrainSubject(group string) string {
	return string(n) + ".drain." + group
}

// GroupOf returns the group of a request's subject, as a token and as the subject spells it. The two differ only
// for a malformed subject, whose token is a hash that no group can be named.
func (n Namespace) GroupOf(requestSubject string) (token, spelled string) {
	a := n.address(requestSubject)
	return a.groupToken(), a.group
}

// address is what a request's subject says.
type address struct {
	group, source string
	// shaped is false unless the subject has the prefix and then one or two tokens; group is then all that follows.
	shaped bool
}

func (n Namespace) address(subject string) address {
	rest, inNamespace := strings.CutPrefix(subject, string(n))
	rest, isRequest := strings.CutPrefix(rest, requestInfix)
	if !inNamespace || !isRequest {
		return address{group: subject}
	}
	group, source, hasSource := strings.Cut(rest, ".")
	if hasSource && (source == "" || strings.Contains(source, ".")) {
		return address{group: rest}
	}
	return address{group: group, source: source, shaped: true}
}

func (a address) groupToken() string {
	if !a.shaped {
		return hashToken(a.group)
	}
	return groupToken(a.group)
}

func (n Namespace) checkAddress(a address, subject string) error {
	if !a.shaped {
		return fmt.Errorf("subject %s must be %s or %[2]s.<source>", quote(subject), n.RequestSubject("<group>", ""))
	}
	if err := ValidateGroup(a.group); err != nil {
		return fmt.Errorf("malformed subject: %w", err)
	}
	return nil
}
