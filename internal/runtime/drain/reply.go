package drain

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/scaler/scaler/pkg/events"
)

const maxReplyBytes = 64 << 10

// patience is how long a URL or a command has to answer. One that needs longer answers "draining".
func patience(drainTimeout time.Duration) time.Duration {
	return min(max(drainTimeout, replyTimeout), 30*time.Second)
}

// readReply takes nothing but a well-formed reply, and quotes none of any other. Whence completes "the reply …".
func readReply(data []byte, whence string) (events.DrainReply, error) {
	var reply events.DrainReply
	err := json.Unmarshal(data, &reply)
	reply.Status = events.DrainStatus(strings.ToLower(string(reply.Status)))
	if err != nil || (reply.Status != events.Drained && reply.Status != events.Draining && reply.Status != events.Refused) {
		return events.DrainReply{}, fmt.Errorf(`the reply %s is not {"status":"drained"}, "draining" or "refused"`, whence)
	}
	return reply, nil
}
