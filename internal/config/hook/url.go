package hook

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"github.com/scaler/scaler/pkg/events"
)

// URL is an http or https URL with placeholders in its host, path or query.
type URL struct{ start, host, rest string }

var (
	// urlParts cuts a URL before and after its host.
	urlParts = regexp.MustCompile(`^((?i:https?)://(?:[^/?#{}\s]*@)?)(\[[^\]/?#\s]+\]|[^:/?#@\s]+)((?::[0-9]+)?(?:[/?][^#\s]*)?)$`)
	hostName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)

	errNoURL = errors.New("want an http or https URL such as http://{{node.address}}:9000/drain, " +
		"without spaces or a fragment, and with placeholders only in its host, path and query")
)

// ParseURL checks a URL and its placeholders.
func ParseURL(text string) (*URL, error) {
	text, err := canonical(strings.TrimSpace(text))
	if err != nil || strings.Contains(placeholder.ReplaceAllString(text, ""), "{{") {
		return nil, errUnknown
	}
	parts := urlParts.FindStringSubmatch(text)
	if parts == nil {
		return nil, errNoURL
	}
	u := &URL{parts[1], strings.Replace(parts[2], "["+nodeAddress+"]", nodeAddress, 1), parts[3]}
	sample, _ := u.For(events.DrainRequest{Group: "x", Node: events.Node{ID: "x", Addresses: []string{"x"}}})
	if _, err := url.ParseRequestURI(sample); err != nil {
		return nil, errNoURL
	}
	return u, nil
}

// For returns the URL at which to ask about a node.
func (u *URL) For(request events.DrainRequest) (string, error) {
	values := valuesOf(request)
	if values[nodeAddress] == "" && strings.Contains(u.host+u.rest, nodeAddress) {
		return "", errNoAddress
	}
	host, err := u.fillHost(values)
	rest := placeholder.ReplaceAllStringFunc(u.rest, func(name string) string {
		if values[name] == "." || values[name] == ".." {
			err = fmt.Errorf("%s is %q, which would change the path of drain.url", name, values[name])
		}
		// With %20 for a space, this is right in a path and in a query.
		return strings.ReplaceAll(url.QueryEscape(values[name]), "+", "%20")
	})
	if err != nil {
		return "", err
	}
	return u.start + host + rest, nil
}

// fillHost refuses what it cannot escape. Only a value that starts the host may have dots: any other could put
// another domain after the one that is written.
func (u *URL) fillHost(values map[string]string) (string, error) {
	if ip, err := netip.ParseAddr(values[u.host]); err == nil && ip.Is6() && ip.Zone() == "" {
		return "[" + ip.String() + "]", nil
	}
	for _, at := range placeholder.FindAllStringIndex(u.host, -1) {
		name := u.host[at[0]:at[1]]
		if value := values[name]; !hostName.MatchString(value) || (at[0] > 0 && strings.Contains(value, ".")) {
			return "", fmt.Errorf("%s is %q, which cannot stand there in the host of drain.url", name, value)
		}
	}
	return placeholder.ReplaceAllStringFunc(u.host, func(name string) string { return values[name] }), nil
}
