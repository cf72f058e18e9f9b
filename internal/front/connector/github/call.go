package github

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// maxAnswer has room for a list of a runner group's 10,000 runners.
const maxAnswer = 64 << 20

// call is one request. Its errors name it by what, since a URL may be signed.
type call struct {
	what, method, url string
	// scheme is Bearer if empty.
	scheme, token string
	header        http.Header
	body          []byte
	// want are the statuses of success: 200 if there are none.
	want    []int
	timeout time.Duration
}

// refusal is an answer with a status that the call did not want.
type refusal struct {
	what   string
	status int
	// exception is the bare name of the service's typeName.
	exception, message string
	// wait is set if GitHub asked for one.
	wait time.Duration
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("%s: HTTP %d", r.what, r.status)
	for _, part := range []string{r.exception, r.message} {
		if part != "" {
			text += ": " + part
		}
	}
	return text
}

// refused returns the refusal in an error, or an empty one.
func refused(err error) refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return *r
	}
	return refusal{}
}

// is goes by the end of the exception's name, which may begin with Task.
func (r refusal) is(name string) bool { return strings.HasSuffix(r.exception, name+"Exception") }

// final reports whether the same call would be refused again.
func (r refusal) final() bool {
	return r.status/100 == 4 && r.wait == 0 && r.status != http.StatusUnauthorized && r.status != http.StatusRequestTimeout
}

// answer is the reply to a call that succeeded.
type answer struct {
	what   string
	status int
	header http.Header
	body   []byte
}

func (s *System) send(ctx context.Context, c call) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(c.timeout, s.timing.call))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, c.method, c.url, bytes.NewReader(c.body))
	if err != nil {
		return answer{}, nonsense(c.what)
	}
	request.Header = http.Header{
		"Authorization": {cmp.Or(c.scheme, "Bearer") + " " + c.token},
		"Accept":        {"application/json"},
		"Content-Type":  {"application/json"},
		"User-Agent":    {"scaler"},
	}
	maps.Copy(request.Header, c.header)

	var body []byte
	response, err := s.http.Do(request)
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAnswer))
	}
	if err != nil {
		if inner, ok := errors.AsType[*url.Error](err); ok {
			err = inner.Err
		}
		return answer{}, fmt.Errorf("%s: no answer from %s: %w", c.what, request.URL.Host, cmp.Or(ctx.Err(), errors.New(c.discreet(err.Error()))))
	}
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	if slices.Contains(c.want, response.StatusCode) || c.want == nil && response.StatusCode == http.StatusOK {
		return answer{c.what, response.StatusCode, response.Header, body}, nil
	}

	// A page that is not JSON comes from something in between, and is not quoted.
	var said struct{ TypeName, Message string }
	_ = json.Unmarshal(body, &said)
	return answer{}, &refusal{c.what, response.StatusCode, exceptionName.FindString(said.TypeName), c.discreet(said.Message), askedWait(response)}
}

var (
	exceptionName = regexp.MustCompile(`[A-Za-z]{1,80}Exception\b`)
	// secretLike is a URL, a query, or a word that is too long to be one.
	secretLike = regexp.MustCompile(`\S*(://|\?\S+=)\S*|[\w+/=-]{32,}\S*`)
)

// discreet makes another's words fit for a log, even if they echo the request.
func (c call) discreet(text string) string {
	text = secretLike.ReplaceAllString(strings.ReplaceAll(text, c.token, "…"), "…")
	return fmt.Sprintf("%.300s", strings.Join(strings.Fields(text), " "))
}

// askedWait reads the signs of a rate limit, which may come with 403 as well as 429.
func askedWait(response *http.Response) time.Duration {
	seconds, _ := strconv.ParseInt(response.Header.Get("Retry-After"), 10, 64)
	if seconds <= 0 && (response.StatusCode == http.StatusTooManyRequests || response.Header.Get("X-RateLimit-Remaining") == "0") {
		seconds = 60
	}
	return time.Duration(min(max(seconds, 0), 300)) * time.Second
}

func nonsense(what string) error {
	return fmt.Errorf("%s: the answer is not what GitHub's would be", what)
}

// whole is a reply that can tell whether it has all that it must.
type whole interface{ whole() bool }

// decode takes the results of a call. The parser's own error is dropped, as it quotes the body.
func decode[T whole](a answer, err error) (T, error) {
	var reply, none T
	if err != nil {
		return none, err
	}
	if json.Unmarshal(a.body, &reply) != nil || !reply.whole() {
		return none, nonsense(a.what)
	}
	return reply, nil
}

// list is the service's envelope.
type list[T whole] struct {
	Count *int
	Value []T
}

func (l list[T]) whole() bool {
	return l.Count != nil && *l.Count == len(l.Value) && !slices.ContainsFunc(l.Value, func(item T) bool { return !item.whole() })
}

// encode is for values that cannot fail to.
func encode[T any](value T) []byte {
	body, _ := json.Marshal(value)
	return body
}

// address parses a URL that GitHub gave, and returns nil unless it is as well protected as GitHub's own.
func (s *System) address(given string) *url.URL {
	u, err := url.Parse(given)
	if err != nil || u.Host == "" || u.Scheme != "https" && !strings.HasPrefix(s.scope.page, u.Scheme+"://") {
		return nil
	}
	return u
}
