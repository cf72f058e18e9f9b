package gitea

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
)

const (
	// pageSize is the most that Gitea gives by default. It may be set to give fewer.
	pageSize      = 50
	maxListed     = 20_000
	maxReplyBytes = 64 << 20
)

var (
	errNotFound = errors.New("not found")
	errNonsense = errors.New("the answer is not what Gitea's API gives")
)

// refusal is an answer with any status but 2xx.
type refusal struct {
	call, detail string
	status       int
}

func (r *refusal) Error() string {
	said := strings.TrimSuffix(fmt.Sprintf("%s: HTTP %d: %s", r.call, r.status, r.detail), ": ")
	switch {
	case r.status == http.StatusUnauthorized:
		return "tokenFile: Gitea does not accept the token; it must be an access token, not a registration token"
	case r.status == http.StatusForbidden:
		return "tokenFile: the token must be an owner's, with write access to the scope: " + said
	case r.status < http.StatusBadRequest:
		return said + ": a redirect, which is not followed; give the final address as url"
	}
	return said
}

func (r *refusal) Is(target error) bool {
	return target == errNotFound && r.status == http.StatusNotFound
}

func (s *System) path(rest string) string { return "/api/v1/" + s.Scope + "/actions/" + rest }

// call decodes the reply into a pointer, unless that is nil.
func (s *System) call(ctx context.Context, method, path string, body *registration, reply any) error {
	token, err := s.TokenFile.Token()
	if err != nil {
		return fmt.Errorf("tokenFile: %w", err)
	}
	var content []byte
	secrets := []string{token, "…"}
	if body != nil {
		content, _ = json.Marshal(body) // it has only text
		secrets = append(secrets, body.Token, "…")
	}
	request, err := http.NewRequestWithContext(ctx, method, s.URL+path, bytes.NewReader(content))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"token " + token}, "Content-Type": {"application/json"}}
	response, err := s.HTTP.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	call, decoder := method+" "+request.URL.Path, json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes))
	if response.StatusCode/100 != 2 {
		var fault struct{ Message string }
		_ = decoder.Decode(&fault) // a proxy's page has none
		return &refusal{call: call, status: response.StatusCode, detail: fmt.Sprintf("%.200s", strings.NewReplacer(secrets...).Replace(fault.Message))}
	}
	if (reply == nil && response.StatusCode != http.StatusNoContent) || (reply != nil && decoder.Decode(reply) != nil) {
		return fmt.Errorf("%s: %w", call, errNonsense)
	}
	return nil
}

type item interface{ key() int64 }

// readPage returns one page of jobs or runners, and how many there are in all.
func readPage[T item](ctx context.Context, s *System, kind, query string, page int) (items []T, total int, err error) {
	var reply map[string]json.RawMessage
	if err := s.call(ctx, http.MethodGet, s.path(fmt.Sprintf("%s?%slimit=%d&page=%d", kind, query, pageSize, page)), nil, &reply); err != nil {
		return nil, 0, err
	}
	total = -1
	err = errors.Join(json.Unmarshal(reply["total_count"], &total), json.Unmarshal(reply[kind], &items))
	switch {
	case err != nil || total < 0 || slices.ContainsFunc(items, func(i T) bool { return i.key() == 0 }), page <= 1 && total > 0 && len(items) == 0:
		return nil, 0, fmt.Errorf("the list of %s: %w", kind, errNonsense)
	case total > maxListed:
		return nil, 0, fmt.Errorf("the scope has %d %s, and the limit is %d", total, kind, maxListed)
	}
	return items, total, nil
}

// eachJob visits the jobs of a status for as long as visit returns true. One that moves between pages may be missed.
func (s *System) eachJob(ctx context.Context, status string, visit func(job) bool) error {
	for page, seen := 1, 0; ; page++ {
		jobs, total, err := readPage[job](ctx, s, "jobs", "status="+status+"&", page)
		if seen += len(jobs); err != nil || slices.ContainsFunc(jobs, func(j job) bool { return !visit(j) }) || len(jobs) == 0 || seen >= total {
			return err
		}
	}
}

// listWhole is for a list from which nothing may be missing. Pages shift as they are read, those of runners with each
// poll of one. So it asks for page 0, for which Gitea 1.25 gives all at once; a server that pages gives the first.
func listWhole[T item](ctx context.Context, s *System, kind, query string) ([]T, error) {
	const tries = 3
	for range tries {
		found, listed, expected := map[int64]T{}, 0, 0
		for page := 0; page == 0 || listed < expected; page = max(page+1, 2) {
			items, total, err := readPage[T](ctx, s, kind, query, page)
			if err != nil {
				return nil, err
			}
			if page > 0 && (total != expected || len(items) == 0) {
				break
			}
			for _, i := range items {
				found[i.key()] = i
			}
			listed, expected = listed+len(items), total
		}
		if len(found) >= expected {
			return slices.Collect(maps.Values(found)), nil
		}
	}
	return nil, fmt.Errorf("the list of %s keeps changing while it is read", kind)
}
