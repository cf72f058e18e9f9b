package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/broker/jsapi"
)

// secretLength is how many hex digits a bootstrap secret has, and the secret part of a token.
const secretLength = 32

// finds is all that has the shape of a secret in the streams and logs. A token could be stored before any machine
// shows it, so which of them are secrets is asked only at the end. Only one goroutine at a time may use it.
type finds struct {
	js jetstream.JetStream
	// places has where each was first seen.
	places map[string]string
	// read has the last sequence read of each stream.
	read map[string]uint64
	// searched counts messages by stream, and lines by log.
	searched map[string]int
}

func newFinds(js jetstream.JetStream) *finds {
	return &finds{js: js, places: map[string]string{}, read: map[string]uint64{}, searched: map[string]int{}}
}

// searchStreams reads what is new in every stream. A record is replaced by its next save, so call it often.
// A subscription would see every save, but would also keep NATS from telling a worker that a stream is away.
func (f *finds) searchStreams(ctx context.Context) error {
	var all []*jetstream.StreamInfo
	list := f.js.ListStreams(ctx)
	for info := range list.Info() {
		all = append(all, info)
	}
	if err := list.Err(); err != nil {
		return err
	}
	if len(all) < len(streams) {
		return fmt.Errorf("only %d streams are listed", len(all))
	}
	for _, info := range all {
		for name := info.Config.Name; f.read[name] < info.State.LastSeq; {
			message, err := jsapi.Get(ctx, jsapi.Conn{Conn: f.js.Conn()}, name, jsapi.Query{Sequence: f.read[name] + 1, NextFor: ">"})
			if err != nil {
				return err
			}
			if message == nil {
				break
			}
			if err := f.searchMessage(name, message); err != nil {
				return fmt.Errorf("message %d of %s: %w", message.Sequence, name, err)
			}
			f.read[name] = message.Sequence
			f.searched["messages of "+name]++
		}
	}
	return nil
}

func (f *finds) searchMessage(stream string, message *jsapi.Message) (err error) {
	header, data := message.Header(), message.Data
	if header.Get("Scaler-Parts") != "" {
		return fmt.Errorf("%s is in parts, which the search does not join", message.Subject)
	}
	if header.Get("Scaler-Encoding") != "" {
		if data, err = s2.Decode(nil, data); err != nil {
			return err
		}
	}
	f.search(fmt.Sprintf("message %d of %s (%s)", message.Sequence, stream, message.Subject), fmt.Appendf(nil, "%s %v %s", message.Subject, header, data))
	return nil
}

func (f *finds) searchFile(path string) error {
	text, err := os.ReadFile(path)
	f.search(filepath.Base(path), text)
	f.searched["lines of logs"] += bytes.Count(text, []byte("\n"))
	return err
}

// search also looks inside base64, and gzip within that, which is how a status packs its rows.
func (f *finds) search(place string, text []byte) {
	for run := range runsOf(text, "0123456789abcdef") {
		for ; len(run) >= secretLength; run = run[1:] {
			if f.places[string(run[:secretLength])] == "" {
				f.places[string(run[:secretLength])] = place
			}
		}
	}
	for run := range runsOf(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/") {
		if len(run) <= secretLength {
			continue
		}
		// Most runs are no base64 at all, and what does decode is searched.
		inner, _ := base64.RawStdEncoding.AppendDecode(nil, run)
		if zipped, err := gzip.NewReader(bytes.NewReader(inner)); err == nil {
			inner, _ = io.ReadAll(zipped)
		}
		f.search(place, inner)
	}
}

func runsOf(text []byte, alphabet string) iter.Seq[[]byte] {
	return bytes.FieldsFuncSeq(text, func(r rune) bool { return !strings.ContainsRune(alphabet, r) })
}

// judge takes secrets, each with whose it is.
func (f *finds) judge(secrets map[string]string, v verdict) {
	for secret, whose := range secrets {
		if len(secret) != secretLength {
			v[secretStored] = append(v[secretStored], whose+" has a shape that the search would miss")
		} else if place := f.places[secret]; place != "" {
			v[secretStored] = append(v[secretStored], whose+" is in "+place)
		}
	}
}
