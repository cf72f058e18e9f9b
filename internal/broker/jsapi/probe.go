package jsapi

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Followers answer their leader each second. A leader that is cut off from them goes on answering reads for 10 s or more.
const followerSilence = 2 * time.Second

// leadership is what probes have shown of one stream.
type leadership struct {
	term string
	// unanswered counts the probes since a leader answered that had its followers.
	unanswered int
}

// description is what a probe needs of a stream's.
type description struct {
	Error  *jetstream.APIError
	Config struct {
		Replicas int `json:"num_replicas"`
	}
	Cluster *jetstream.ClusterInfo
}

func (d description) hasQuorum() bool {
	heard := 1
	for _, follower := range d.Cluster.Replicas {
		if follower.Active > 0 && follower.Active < followerSilence {
			heard++
		}
	}
	return heard > d.Config.Replicas/2
}

// round counts a round of probes through a server. It reports whether that is a new one, or one to leave. While any
// stream's leader answers, the server is with the majority, and another's silence is an election unless it lasts.
func (r *roamer) round(server string) (arrived, lost bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	arrived, lost = server != r.server && r.server != "", r.silent >= r.patience
	r.server = server
	r.silent++
	for _, s := range r.streams {
		lost = lost || s.unanswered >= longPatience
		s.unanswered++
	}
	switch {
	case arrived:
		r.patience, lost = longPatience, false
	case lost:
		// One name may lead back here.
		r.patience = min(2*r.patience, longPatience)
	default:
		return false, false
	}
	r.silent = 0
	for _, s := range r.streams {
		s.unanswered = 0
	}
	return arrived, lost
}

func (r *roamer) probe(ctx context.Context, c Conn, stream string) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	var answer description
	subject := c.API("STREAM.INFO." + stream)
	err := c.UnlessDenied(ctx, subject, func(ctx context.Context) error {
		reply, err := c.RequestWithContext(ctx, subject, nil)
		if err != nil {
			return err
		}
		return json.Unmarshal(reply.Data, &answer)
	})
	if Denied(err) {
		r.blind.Store(true)
	} else if err == nil && r.hear(stream, answer) {
		c.hasten()
	}
}

// hear takes in the answer to a probe, and reports whether the stream has had an election.
func (r *roamer) hear(stream string, answer description) (elected bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s, cluster := r.streams[stream], answer.Cluster
	if answer.Error != nil && Unreachable(answer.Error) || cluster != nil && cluster.Leader == "" {
		return false
	}
	// A leader without followers is heard only on its own side of a cut, where there is no election to wait for.
	if r.patience = firstPatience; cluster != nil && !answer.hasQuorum() {
		return false
	}
	if r.silent, s.unanswered = 0, 0; cluster != nil {
		term := fmt.Sprint(cluster.Leader, cluster.LeaderSince)
		elected, s.term = s.term != term && s.term != "", term
	}
	return elected
}
