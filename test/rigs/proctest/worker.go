package proctest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/scaler/scaler/internal/broker/embedded"
)

// httpClient uses no proxy and keeps no connection to a process that may be killed.
var httpClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// Worker is a scaler-worker process.
type Worker struct {
	*Process
	// Address is where it serves HTTP.
	Address string
}

// LogLine is the part of a worker's log line that says what it is about.
type LogLine struct {
	Level   string `json:"level"`
	Message string `json:"message"`
	Group   string `json:"group"`
	ID      string `json:"id"`
}

// LaunchWorker is [Launch] for scaler-worker, with --listen on a free port.
func LaunchWorker(command Command) (*Worker, error) {
	port, err := embedded.FreePort()
	if err != nil {
		return nil, err
	}
	address := fmt.Sprintf("127.0.0.1:%d", port)
	command.Env = append(slices.Clone(command.Env), "SCALER_LISTEN="+address)
	process, err := Launch(command)
	if err != nil {
		return nil, err
	}
	return &Worker{Process: process, Address: address}, nil
}

// Get returns the status and body of one of the worker's pages.
func (w *Worker) Get(ctx context.Context, path string) (int, string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+w.Address+path, nil)
	if err != nil {
		return 0, "", err
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return response.StatusCode, string(body), err
}

// WaitStatus waits until a page answers with the given status. It fails at once if the worker exits.
func (w *Worker) WaitStatus(ctx context.Context, path string, want int) error {
	var got int
	err := Until(ctx, func() bool {
		got, _, _ = w.Get(ctx, path) // Errors are expected until it listens.
		return got == want || w.Exited()
	})
	switch {
	case err != nil:
		return fmt.Errorf("%s did not answer %d: %w", path, want, err)
	case got != want:
		return fmt.Errorf("the worker exited before %s answered %d:\n%s", path, want, w.Stderr())
	}
	return nil
}

// WaitReady waits until /readyz answers 200.
func (w *Worker) WaitReady(ctx context.Context) error {
	return w.WaitStatus(ctx, "/readyz", http.StatusOK)
}

// Log returns the JSON lines that the worker has logged so far.
func (w *Worker) Log() []LogLine {
	var lines []LogLine
	for text := range strings.Lines(w.Stderr()) {
		var line LogLine
		if json.Unmarshal([]byte(text), &line) == nil {
			lines = append(lines, line)
		}
	}
	return lines
}

// Logged reports whether the worker has logged anything about a request.
func (w *Worker) Logged(group, id string) bool {
	return slices.ContainsFunc(w.Log(), func(line LogLine) bool { return line.Group == group && line.ID == id })
}

// Until waits for a condition that another process brings about.
func Until(ctx context.Context, holds func() bool) error {
	ticker := time.NewTicker(20 * time.Millisecond)
	defer ticker.Stop()
	for !holds() {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
