package securednats

import (
	"fmt"
	"slices"
	"sync"
)

// serverLog keeps the servers' warnings and errors, which include every refusal.
type serverLog struct {
	mu   sync.Mutex
	kept []string
}

func (*serverLog) Tracef(string, ...any)            {}
func (*serverLog) Debugf(string, ...any)            {}
func (*serverLog) Noticef(string, ...any)           {}
func (l *serverLog) Warnf(format string, v ...any)  { l.Errorf(format, v...) }
func (l *serverLog) Fatalf(format string, v ...any) { l.Errorf(format, v...) }

func (l *serverLog) Errorf(format string, v ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.kept = append(l.kept, fmt.Sprintf(format, v...))
}

func (l *serverLog) lines() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.kept)
}
