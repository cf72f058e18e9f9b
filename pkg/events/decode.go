package events

import (
	"cmp"
	"strings"

	"github.com/scaler/scaler/internal/base/jsonout"
)

const maxEchoBytes = 1 << 10

// Message is a request as it was sent.
type Message struct {
	Subject string
	// Header's names may have any letter case.
	Header map[string][]string
	Body   []byte
	// FallbackID is the id of a request that has none of its own.
	FallbackID string
}

// Decode reads a request in any encoding: plain JSON, or a CloudEvent in structured or binary mode. It always returns
// a key under which the message can be answered.
//
// The id is the first of: the request's, the CloudEvent's, the Nats-Msg-Id header, FallbackID. The source is the
// first of: the subject's, the request's, the CloudEvent's, [DefaultSource]. The request outranks its CloudEvent
// so that a relay that wraps it anew does not make it a second request.
//
// The key is made from the id and source as sent, which is where their sender waits. If either is too long or not
// UTF-8, the request is invalid and Request has its token in its place.
func (n Namespace) Decode(m Message) Envelope {
	to := n.address(m.Subject)
	head := readHeaders(m.Header)
	body := string(m.Body)
	r, event, err := readBody(body, &head)
	if len(body) > MaxRequestBytes {
		err = errTooBig
	}
	first := firstError{cmp.Or(n.checkAddress(to, m.Subject), err)}

	r.ID = cmp.Or(r.ID, event.id, head.messageID.value, m.FallbackID)
	var sourceToken string
	r.Source, sourceToken = chooseSource(to.source, r.Source, event.source)
	first.noteIn("id", checkName(r.ID))
	first.noteIn("source", checkName(r.Source))
	first.noteIn("expirytime", event.applyExpiry(&r))

	e := Envelope{
		Key:         Key{Group: to.groupToken(), Source: sourceToken, ID: Token(r.ResultID())},
		Group:       to.group,
		Request:     r,
		TraceParent: firstTraceParent(event.traceParent, head.traceParent.value),
		Err:         first.err,
	}
	if e.Err != nil {
		e.keepOnlyIdentity(body)
		return e
	}
	if r.Source == DefaultSource {
		r.Source = ""
	}
	e.Echo = r.canonical()
	return e
}

func chooseSource(ofSubject, ofRequest, ofEvent string) (source, token string) {
	if !isHashToken(ofSubject) {
		source = cmp.Or(ofSubject, ofRequest, ofEvent, DefaultSource)
		return source, Token(source)
	}
	for _, spelled := range []string{ofRequest, ofEvent} {
		if spelled != "" && Token(spelled) == ofSubject {
			return spelled, ofSubject
		}
	}
	return ofSubject, ofSubject
}

// keepOnlyIdentity bounds an invalid envelope. Its strings are copied so that none keeps a huge body in memory.
func (e *Envelope) keepOnlyIdentity(body string) {
	sent := e.Request
	e.Request = Request{ID: boundedName(sent.ID), Source: boundedName(sent.Source), DryRun: sent.DryRun}
	if _, known := shapes[sent.Action]; known {
		e.Request.Action = Action(strings.Clone(string(sent.Action)))
	}
	e.Key.ID, e.Key.Source = strings.Clone(e.Key.ID), strings.Clone(e.Key.Source)
	e.TraceParent = strings.Clone(e.TraceParent)
	e.Echo = []byte(jsonout.Buffer{}.Text("", clip(body, maxEchoBytes)))
}

func boundedName(name string) string {
	if checkName(name) != nil {
		return hashToken(name)
	}
	return strings.Clone(name)
}
