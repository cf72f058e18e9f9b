package scalertest

import (
	"strings"
	"sync"
)

// keptLines bounds the memory that a long test or a benchmark spends on logs.
const keptLines = 2000

// logTail keeps the last lines of a log. zerolog writes one line a call.
type logTail struct {
	mu    sync.Mutex
	lines []string
}

func (l *logTail) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines[max(0, len(l.lines)-keptLines+1):], string(line))
	return len(line), nil
}

func (l *logTail) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Join(l.lines, "")
}
