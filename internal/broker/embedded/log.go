package embedded

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/rs/zerolog"
)

// serverLog passes nats-server's log to zerolog. Its notices are mostly a banner, so they count as debug.
type serverLog struct {
	logger zerolog.Logger
	// fatal holds the first error that would have ended a standalone server's process.
	fatal chan error
	// wrecked holds the first line that tells of the end of writing.
	wrecked chan<- error
}

// endOfWriting matches what the server says when a stream, or all of JetStream, takes no more writes until a restart.
// It has no other way to say so at once.
var endOfWriting = regexp.MustCompile(`[Cc]ritical write error|will be DISABLED|disabling JetStream`)

func (l *serverLog) Tracef(format string, v ...any)  { l.write(zerolog.TraceLevel, format, v) }
func (l *serverLog) Debugf(format string, v ...any)  { l.write(zerolog.TraceLevel, format, v) }
func (l *serverLog) Noticef(format string, v ...any) { l.write(zerolog.DebugLevel, format, v) }
func (l *serverLog) Warnf(format string, v ...any)   { l.write(zerolog.WarnLevel, format, v) }
func (l *serverLog) Errorf(format string, v ...any)  { l.write(zerolog.ErrorLevel, format, v) }

func (l *serverLog) Fatalf(format string, v ...any) {
	l.write(zerolog.ErrorLevel, format, v)
	select {
	case l.fatal <- fmt.Errorf(format, v...):
	default:
	}
}

func (l *serverLog) write(level zerolog.Level, format string, v []any) {
	l.logger.WithLevel(level).Str("component", "nats-server").Msgf(format, v...)
	if level < zerolog.WarnLevel {
		return
	}
	if line := fmt.Sprintf(format, v...); endOfWriting.MatchString(line) {
		select {
		case l.wrecked <- errors.New(line):
		default:
		}
	}
}
