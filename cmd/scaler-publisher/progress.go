package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/term"

	"github.com/scaler/scaler/internal/front/cli"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
)

const (
	redrawInterval = 100 * time.Millisecond
	// quietSpell is how long a wait may pass without a word before the group's status is asked why.
	quietSpell   = 2 * time.Second
	barWidth     = 20
	eventBacklog = 1024
)

// progress shows one request's events while its result is awaited. A user who may not hear events sees none.
type progress struct {
	session      *session
	group        string
	request      events.Request
	messages     chan *nats.Msg
	subscription *nats.Subscription
	line         *liveLine

	done, total int
	activity    string
	nextTry     time.Time
}

func (s *session) listen(group string, request events.Request) *progress {
	p := &progress{
		session: s, group: group, request: request, activity: "waiting",
		messages: make(chan *nats.Msg, eventBacklog), line: newLiveLine(s.notes),
	}
	p.subscription, _ = s.conn.ChanSubscribe(s.namespace.EventSubject(group, "*"), p.messages)
	return p
}

func (p *progress) close() { _ = p.subscription.Unsubscribe() }

// follow waits for the result.
func (p *progress) follow(ctx context.Context, receipt client.Receipt, how waitFlags) (result events.Result, err error) {
	ctx, cancel := how.bound(ctx)
	defer cancel()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		result, err = p.session.client.Wait(ctx, receipt)
	}()
	holdUps := make(chan string, 1)
	quiet := time.AfterFunc(quietSpell, func() { holdUps <- p.session.holdUp(ctx, p.group, p.request.Source, p.request.ID) })
	defer quiet.Stop()
	redraw := time.NewTicker(redrawInterval)
	defer redraw.Stop()
	defer p.line.clear()

	for started := time.Now(); ; {
		select {
		case <-ended:
			for range len(p.messages) {
				p.hear(<-p.messages)
			}
			return result, err
		case message := <-p.messages:
			if p.hear(message) {
				quiet.Stop()
			}
		case holdUp := <-holdUps:
			if holdUp != "" {
				p.say(holdUp)
			}
		case now := <-redraw.C:
			p.line.show(p.summary(now, now.Sub(started)))
		}
	}
}

// hear shows an event if it bears on the request, and reports whether it does.
func (p *progress) hear(message *nats.Msg) bool {
	event, err := events.DecodeEvent(message.Data)
	if err != nil {
		return false
	}
	own := event.ID == p.request.ID && events.Token(event.Source) == events.Token(p.request.Source)
	// What holds up the whole group, such as a list that fails, names no request.
	shared := event.ID == "" && (event.Kind == events.Retrying || event.Kind == events.Waiting)
	if !own && !shared {
		return false
	}
	if own && event.Total > 0 {
		p.done, p.total = event.Done, event.Total
	}
	p.nextTry = event.NextTry
	switch event.Kind {
	case events.Retrying:
		p.activity = "waiting; last error: " + string(event.Reason)
	case events.Waiting:
		p.activity = event.Message
	default:
		p.activity = fmt.Sprintf("%s has %d ready of %d", p.group, event.Ready, event.Target)
	}
	p.say(describeEvent(event, time.Now()))
	return true
}

func (p *progress) say(text string) {
	p.line.clear()
	p.session.linef("  %s", text)
}

func (p *progress) summary(now time.Time, elapsed time.Duration) string {
	spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	text := fmt.Sprintf("%c %s ", spinner[int(elapsed/redrawInterval)%len(spinner)], elapsed.Truncate(time.Second))
	if p.total > 0 {
		filled := barWidth * max(0, min(p.done, p.total)) / p.total
		text += fmt.Sprintf("[%s%s] %d/%d ", strings.Repeat("=", filled), strings.Repeat(" ", barWidth-filled), p.done, p.total)
	}
	if !p.session.conn.IsConnected() {
		return text + "reconnecting to NATS"
	}
	text += p.activity
	if p.nextTry.After(now) {
		text += ", next try " + relative(p.nextTry, now)
	}
	return text
}

// holdUp says why a request has no result, if the group's status can be read and tells.
func (s *session) holdUp(ctx context.Context, group, source, id string) string {
	status, ok := s.glance(ctx, group)
	if !ok {
		return ""
	}
	if !status.Served {
		return "no worker serves " + group + " at the moment"
	}
	for _, open := range status.Open {
		if open.ID == id && events.Token(open.Source) == events.Token(source) {
			return "open, waiting for " + open.WaitingFor
		}
	}
	return ""
}

// liveLine is a terminal's last line, redrawn in place. Anywhere else it prints nothing.
type liveLine struct {
	out io.Writer
	// width is nil unless out is a terminal.
	width func() int
	shown bool
}

func newLiveLine(out io.Writer) *liveLine {
	line := &liveLine{out: out}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		line.width = func() int {
			if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 2 {
				return width
			}
			return 80
		}
	}
	return line
}

const eraseLine = "\r\x1b[K"

func (l *liveLine) show(text string) {
	if l.width != nil {
		// A line that wrapped could not be erased.
		_, _ = io.WriteString(l.out, eraseLine+shorten(cli.Printable(text), l.width()-1))
		l.shown = true
	}
}

func (l *liveLine) clear() {
	if l.shown {
		_, _ = io.WriteString(l.out, eraseLine)
		l.shown = false
	}
}
