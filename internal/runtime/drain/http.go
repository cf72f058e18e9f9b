package drain

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/scaler/scaler/internal/config/hook"
	"github.com/scaler/scaler/pkg/events"
)

var httpClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// Post asks at a URL. An undrain needs only a status of 2xx.
func Post(ctx context.Context, at *hook.URL, request events.DrainRequest, drainTimeout time.Duration) (none events.DrainReply, _ error) {
	url, err := at.For(request)
	if err != nil {
		return none, err
	}
	body, err := json.Marshal(request)
	if err != nil {
		return none, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience(drainTimeout))
	defer cancel()
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return none, unanswered(err)
	}
	post.Header.Set("Content-Type", "application/json")
	response, err := httpClient.Do(post)
	if err != nil {
		return none, unanswered(err)
	}
	defer func() { _ = response.Body.Close() }()
	switch class := response.StatusCode / 100; {
	case class == 3:
		return none, fmt.Errorf("drain.url answered %d, and no redirect is followed", response.StatusCode)
	case class != 2:
		return none, fmt.Errorf("drain.url answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	case request.Action == events.Undrain:
		return none, nil
	}
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	switch {
	case err != nil:
		return none, unanswered(err)
	case len(reply) > maxReplyBytes:
		return none, fmt.Errorf("the reply from drain.url is larger than %d KiB", maxReplyBytes>>10)
	}
	return readReply(reply, "from drain.url")
}

// unanswered says why in its own words, as the library's errors quote the URL or its host.
func unanswered(err error) error {
	why := "the connection failed"
	if errors.Is(err, context.DeadlineExceeded) {
		why = "it took too long"
	} else if _, is := errors.AsType[*net.DNSError](err); is {
		why = "its host was not found"
	} else if _, is := errors.AsType[*tls.CertificateVerificationError](err); is {
		why = "its certificate is not trusted for that host"
	} else if errno, is := errors.AsType[syscall.Errno](err); is {
		why = errno.Error()
	}
	return errors.New("no answer from drain.url: " + why)
}
