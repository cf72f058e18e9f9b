package ec2

import (
	"cmp"
	"crypto/md5"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// The types of event that EventBridge sends about a Spot instance.
const (
	InterruptionWarning     = "EC2 Spot Instance Interruption Warning"
	RebalanceRecommendation = "EC2 Instance Rebalance Recommendation"
)

// Event returns an event about an instance, as EventBridge puts it on a queue.
func Event(detailType, id string) string {
	return fmt.Sprintf(`{"version":"0","detail-type":%q,"source":"aws.ec2","account":"111122223333","time":%q,"region":%q,`+
		`"detail":{"instance-id":%q,"instance-action":"terminate"}}`, detailType, time.Now().UTC().Format(time.RFC3339), region, id)
}

// Queue is a standard SQS queue, which speaks the JSON protocol.
type Queue struct {
	*simkit.Server
	cloud *Cloud

	mu       sync.Mutex
	messages []*message
	serial   int
	// hideFor replaces the visibility timeout that a request asks for, unless it is zero.
	hideFor time.Duration
	// changed is closed, and replaced, when a message may have become visible.
	changed chan struct{}
}

type message struct {
	ID         string `json:"MessageId"`
	Handle     string `json:"ReceiptHandle"`
	Body       string
	MD5OfBody  string
	Attributes map[string]string `json:",omitempty"`

	sent, visible time.Time
}

type queueRequest struct {
	QueueURL                                                string
	ReceiptHandle                                           string
	MaxNumberOfMessages, WaitTimeSeconds, VisibilityTimeout int
	MessageSystemAttributeNames                             []string
}

func startQueue(c *Cloud) (q *Queue, err error) {
	q = &Queue{cloud: c, changed: make(chan struct{})}
	q.Server, err = simkit.Start(queueAPI{q})
	if err != nil {
		return nil, err
	}
	return q, nil
}

func (q *Queue) address() string { return q.URL() + "/111122223333/scaler" }

func (q *Queue) locked(change func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	change()
}

func (q *Queue) wake() {
	q.locked(func() {
		close(q.changed)
		q.changed = make(chan struct{})
	})
}

// Send puts any text on the queue.
func (q *Queue) Send(body string) {
	q.locked(func() {
		q.serial++
		q.messages = append(q.messages, &message{ID: strconv.Itoa(q.serial), Body: body, MD5OfBody: fmt.Sprintf("%x", md5.Sum([]byte(body))), sent: time.Now()})
	})
	q.wake()
}

// Len is how many messages have not been deleted.
func (q *Queue) Len() (count int) {
	q.locked(func() { count = len(q.messages) })
	return count
}

// SetVisibilityTimeout sets how soon a message that was received comes again, whatever a request asks for.
func (q *Queue) SetVisibilityTimeout(d time.Duration) { q.locked(func() { q.hideFor = d }) }

// take hides and returns the visible messages. Only the handle of a message's latest delivery deletes it.
func (q *Queue) take(asked queueRequest) (taken []message, changed <-chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now, hideFor := time.Now(), cmp.Or(q.hideFor, time.Duration(asked.VisibilityTimeout)*time.Second, 30*time.Second)
	for _, m := range q.messages {
		if len(taken) < max(asked.MaxNumberOfMessages, 1) && !now.Before(m.visible) {
			q.serial++
			m.visible, m.Handle, m.Attributes = now.Add(hideFor), fmt.Sprint("handle-", q.serial), nil
			if slices.Contains(asked.MessageSystemAttributeNames, "SentTimestamp") {
				m.Attributes = map[string]string{"SentTimestamp": fmt.Sprint(m.sent.UnixMilli())}
			}
			taken = append(taken, *m)
		}
	}
	if len(taken) > 0 {
		time.AfterFunc(hideFor, q.wake)
	}
	return taken, q.changed
}

func (q *Queue) receive(r *http.Request, asked queueRequest) []message {
	waited := time.After(time.Duration(asked.WaitTimeSeconds) * time.Second)
	for {
		taken, changed := q.take(asked)
		if len(taken) > 0 {
			return taken
		}
		select {
		case <-changed:
		case <-waited:
			return nil
		case <-r.Context().Done():
			return nil
		}
	}
}

type queueAPI struct{ *Queue }

func (queueAPI) Classify(r *http.Request) simkit.Operation {
	op := simkit.Operation{Name: strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "AmazonSQS."), Kind: simkit.Read}
	if op.Name == "DeleteMessage" {
		op.Kind = simkit.Update
	}
	return op
}

func (q queueAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var asked queueRequest
	var revoked bool
	q.cloud.locked(func() { revoked = q.cloud.revoked })
	switch name := q.Classify(r).Name; {
	case revoked || !signed(r, body, "sqs"):
		refuseJSON(w, http.StatusForbidden, "InvalidClientTokenId")
	case json.Unmarshal(body, &asked) != nil, asked.WaitTimeSeconds > 20, asked.MaxNumberOfMessages > 10:
		refuseJSON(w, http.StatusBadRequest, "InvalidParameterValue")
	case asked.QueueURL != q.address():
		refuseJSON(w, http.StatusBadRequest, "QueueDoesNotExist")
	case name == "ReceiveMessage":
		writeJSON(w, http.StatusOK, struct {
			Messages []message `json:",omitempty"`
		}{q.receive(r, asked)})
	case name == "DeleteMessage":
		q.locked(func() {
			q.messages = slices.DeleteFunc(q.messages, func(m *message) bool { return m.Handle == asked.ReceiptHandle })
		})
		writeJSON(w, http.StatusOK, struct{}{})
	default:
		refuseJSON(w, http.StatusBadRequest, "InvalidAction")
	}
}

func (queueAPI) WriteThrottled(w http.ResponseWriter, _ *http.Request, _ time.Duration) {
	refuseJSON(w, http.StatusBadRequest, "RequestThrottled")
}

func (queueAPI) WriteServerError(w http.ResponseWriter, _ *http.Request, status int) {
	refuseJSON(w, status, "InternalFailure")
}

func refuseJSON(w http.ResponseWriter, status int, code string) {
	writeJSON(w, status, map[string]string{"__type": "com.amazonaws.sqs#" + code, "message": "The request was refused."})
}

func writeJSON[T any](w http.ResponseWriter, status int, reply T) {
	w.Header().Set("Content-Type", "application/x-amz-json-1.0")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(reply)
}
