package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/test/released"
)

// save leaves out the events stream, which keeps nothing for more than a day.
func save(conn *nats.Conn, nodes, path string) error {
	fixture := released.Fixture{Config: config, Files: map[string]string{}}
	for _, name := range []string{"SCALE_STATE", "SCALE_REQUESTS", "SCALE_RESULTS"} {
		stream, err := readStream(conn, name)
		if err != nil {
			return fmt.Errorf("read %s: %w", name, err)
		}
		fixture.Streams = append(fixture.Streams, stream)
	}
	if !slices.ContainsFunc(fixture.Streams[0].Messages, func(m released.Message) bool { return strings.Contains(m.Header, "Scaler-Parts") }) {
		return errors.New("no record is in parts")
	}

	folder := os.DirFS(nodes)
	err := fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := fs.ReadFile(folder, name)
		fixture.Files[name] = string(content)
		return err
	})
	if err != nil {
		return err
	}
	encoded, err := json.MarshalIndent(fixture, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(encoded, '\n'), 0o666)
}

func readStream(conn *nats.Conn, name string) (released.Stream, error) {
	info, err := ask[server.JSApiStreamInfoResponse](conn, "$JS.API.STREAM.INFO."+name, "")
	if err = errors.Join(err, info.ToError()); err != nil {
		return released.Stream{}, err
	}
	stream := released.Stream{Config: info.Config, LastSequence: info.State.LastSeq}
	for sequence := info.State.FirstSeq; sequence <= info.State.LastSeq; sequence++ {
		got, err := ask[server.JSApiMsgGetResponse](conn, "$JS.API.STREAM.MSG.GET."+name, fmt.Sprintf(`{"seq":%d}`, sequence))
		if server.IsNatsErr(got.ToError(), server.JSNoMessageFoundErr) {
			continue
		}
		if err = errors.Join(err, got.ToError()); err != nil {
			return stream, err
		}
		stored := got.Message
		message := released.Message{Sequence: sequence, Time: stored.Time, Subject: stored.Subject, Header: string(stored.Header), Binary: stored.Data}
		if utf8.Valid(stored.Data) {
			message.Text, message.Binary = string(stored.Data), nil
		}
		if !strings.Contains(message.Header, server.JSMessageTTL) {
			stream.Messages = append(stream.Messages, message)
		}
	}
	return stream, nil
}

func ask[T server.JSApiStreamInfoResponse | server.JSApiMsgGetResponse](conn *nats.Conn, subject, body string) (answer T, err error) {
	reply, err := conn.Request(subject, []byte(body), time.Minute)
	if err == nil {
		err = json.Unmarshal(reply.Data, &answer)
	}
	return answer, err
}
