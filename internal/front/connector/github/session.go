package github

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
)

// session is the one right to a scale set's messages. It belongs to the listener's goroutine.
type session struct {
	*System
	set   int64
	id    string
	queue *url.URL
	token string
	// last is the highest message that has been handled.
	last int64
}

type sessionReply struct {
	SessionID               string
	MessageQueueURL         string
	MessageQueueAccessToken string
	Statistics              *statistics
}

func (r sessionReply) whole() bool { return r.SessionID != "" }

type message struct {
	MessageID  int64
	Body       string
	Statistics *statistics
}

func (m message) whole() bool { return m.MessageID > 0 }

// event is an item of a message, or a job that can be acquired.
type event struct {
	MessageType     string
	RunnerRequestID int64
	JobID           string
}

func (e event) whole() bool { return e.RunnerRequestID > 0 }

// events returns what can be read. The rest is let go, so that no message blocks the queue.
func (m message) events() (events []event) {
	_ = json.Unmarshal([]byte(m.Body), &events)
	return events
}

// errNoQueue comes with a session that is of no use, and has to be closed.
var errNoQueue = errors.New("GitHub gave a session with no message queue")

func (s *System) openSession(ctx context.Context) (*session, *statistics, error) {
	host, _ := os.Hostname()
	a, set, err := s.inSet(ctx, call{what: "opening the scale set's session", method: http.MethodPost, url: "/sessions",
		body: encode(map[string]string{"ownerName": "scaler-" + host})})
	reply, err := decode[sessionReply](a, err)
	if err != nil {
		return nil, nil, err
	}
	opened := &session{System: s, set: set, id: reply.SessionID, queue: s.address(reply.MessageQueueURL), token: reply.MessageQueueAccessToken}
	if opened.queue == nil || opened.token == "" {
		err = errNoQueue
	}
	return opened, reply.Statistics, err
}

func (s *session) path() string { return setPath(s.set, "/sessions/"+url.PathEscape(s.id)) }

// renew gets a new token for the queue, and the statistics if GitHub adds them.
func (s *session) renew(ctx context.Context) (*statistics, error) {
	reply, err := decode[sessionReply](s.service(ctx, call{what: "renewing the scale set's session", method: http.MethodPatch, url: s.path()}, nil))
	s.id = cmp.Or(reply.SessionID, s.id)
	s.queue, s.token = cmp.Or(s.address(reply.MessageQueueURL), s.queue), cmp.Or(reply.MessageQueueAccessToken, s.token)
	return reply.Statistics, err
}

// close succeeds if there is nothing more to be done about the session.
func (s *session) close(ctx context.Context) error {
	_, err := s.service(ctx, call{what: "closing the scale set's session", method: http.MethodDelete, url: s.path(), want: []int{http.StatusNoContent}}, nil)
	if refused(err).final() {
		return nil
	}
	return err
}

// withToken makes a call that needs the queue's token, and makes it again with a new one if that has expired.
func (s *session) withToken(ctx context.Context, send func() (answer, error)) (answer, error) {
	a, err := send()
	if refused(err).status != http.StatusUnauthorized {
		return a, err
	}
	if _, err := s.renew(ctx); err != nil {
		return answer{}, err
	}
	return send()
}

// next waits for a message, and returns one with no id if none comes.
func (s *session) next(ctx context.Context) (message, error) {
	a, err := s.withToken(ctx, func() (answer, error) {
		target := *s.queue
		if s.last > 0 {
			query := target.Query()
			query.Set("lastMessageId", strconv.FormatInt(s.last, 10))
			target.RawQuery = query.Encode()
		}
		return s.send(ctx, call{
			what: "waiting for GitHub's messages", method: http.MethodGet, url: target.String(), token: s.token,
			header: http.Header{"Accept": {"application/json; api-version=6.0-preview"}, "X-ScaleSetMaxCapacity": {strconv.Itoa(s.options.Max)}},
			want:   []int{http.StatusOK, http.StatusAccepted}, timeout: s.timing.poll,
		})
	})
	if a.status == http.StatusAccepted {
		return message{}, nil
	}
	return decode[message](a, err)
}

func (s *session) acknowledge(ctx context.Context, id int64) error {
	_, err := s.withToken(ctx, func() (answer, error) {
		return s.send(ctx, call{what: "acknowledging a message", method: http.MethodDelete, token: s.token,
			url: s.queue.JoinPath(strconv.FormatInt(id, 10)).String(), want: []int{http.StatusNoContent, http.StatusNotFound}})
	})
	if err == nil {
		s.last = max(s.last, id)
	}
	return err
}

// acquire asks for jobs. Another scale set may get them, so only the statistics say what came of it.
func (s *session) acquire(ctx context.Context, jobs []event) error {
	for some := range slices.Chunk(jobs, 50) {
		var ids []int64
		for _, job := range some {
			ids = append(ids, job.RunnerRequestID)
		}
		if _, err := s.withToken(ctx, func() (answer, error) {
			return s.service(ctx, call{what: "acquiring jobs", method: http.MethodPost, url: setPath(s.set, "/acquirejobs"), token: s.token, body: encode(ids)}, nil)
		}); err != nil {
			return err
		}
	}
	return nil
}

// acquireAll does without messages. GitHub's present client no longer lists these jobs, so a server may not either.
func (s *session) acquireAll(ctx context.Context) error {
	a, err := s.service(ctx, call{what: "listing the jobs on offer", method: http.MethodGet, url: setPath(s.set, "/acquirablejobs"),
		want: []int{http.StatusOK, http.StatusNoContent}}, nil)
	if a.status == http.StatusNoContent {
		return nil
	}
	jobs, err := decode[list[event]](a, err)
	if err != nil {
		return err
	}
	return s.acquire(ctx, jobs.Value)
}
