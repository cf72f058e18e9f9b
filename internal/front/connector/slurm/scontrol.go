package slurm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
)

const (
	scontrolTimeout = 30 * time.Second
	scontrolPause   = 500 * time.Millisecond
	scontrolRetries = 2
)

// node is what Slurm shows of a name.
type node struct {
	address, host string
	// rising is set from the resume until slurmd registers, and down from the suspend until the next resume.
	cloud, rising, down bool
	// timedOut is set while ResumeTimeout keeps it out of service.
	timedOut bool
	// mark tells a name's lives apart, which Slurm does not number. It is constant while the node is rising, and
	// changes when a slurmd registers, or when slurmctld restarts and forgets that one has.
	mark string
}

// controller is what slurmctld shows.
type controller struct {
	config        map[string]string
	resumeTimeout time.Duration
	// nodes lacks cloud nodes that are powered down, if Slurm hides those.
	nodes map[string]node
}

// scontrol runs a command that is safe to repeat.
func (s *Settings) scontrol(ctx context.Context, args ...string) (string, error) {
	return backoff.RetryWithData(func() (string, error) {
		ctx, cancel := context.WithTimeout(ctx, scontrolTimeout)
		defer cancel()
		var complaint bytes.Buffer
		cmd := exec.CommandContext(ctx, s.Scontrol, args...)
		// Marks must not depend on the caller's time zone.
		cmd.Env, cmd.Stderr, cmd.WaitDelay = append(os.Environ(), "SLURM_TIME_FORMAT=%s"), &complaint, time.Second
		if s.SlurmConf != "" {
			cmd.Env = append(cmd.Env, "SLURM_CONF="+s.SlurmConf)
		}
		output, err := cmd.Output()
		if err != nil {
			return "", fmt.Errorf("scontrol %s: %w: %.300s", strings.Join(args, " "), err, strings.TrimSpace(cmp.Or(complaint.String(), string(output))))
		}
		return string(output), nil
	}, backoff.WithContext(backoff.WithMaxRetries(backoff.NewConstantBackOff(scontrolPause), scontrolRetries), ctx))
}

func (s *Settings) update(ctx context.Context, name string, fields ...string) error {
	_, err := s.scontrol(ctx, append([]string{"update", "NodeName=" + name}, fields...)...)
	return err
}

func (s *Settings) readController(ctx context.Context) (controller, error) {
	c := controller{config: map[string]string{}, nodes: map[string]node{}}
	config, err := s.scontrol(ctx, "show", "config")
	if err != nil {
		return c, err
	}
	for line := range strings.Lines(config) {
		key, value, _ := strings.Cut(line, "=")
		c.config[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	if c.resumeTimeout, err = time.ParseDuration(strings.TrimSuffix(c.config["ResumeTimeout"], " sec") + "s"); err != nil {
		return c, errors.New("scontrol show config gave no ResumeTimeout")
	}
	nodes, err := s.scontrol(ctx, "--all", "--oneliner", "show", "nodes")
	if err != nil {
		return c, err
	}
	for line := range strings.Lines(nodes) {
		if !strings.HasPrefix(line, "NodeName=") {
			continue
		}
		// Free text, such as a comment, comes last.
		field := func(key string) string {
			_, rest, _ := strings.Cut(" "+line, " "+key+"=")
			value, _, _ := strings.Cut(rest, " ")
			return strings.TrimSpace(value)
		}
		state := strings.Split(field("State"), "+")
		has := func(flag string) bool { return slices.Contains(state, flag) }
		c.nodes[field("NodeName")] = node{
			address: field("NodeAddr"), host: field("NodeHostName"), mark: c.config["BOOT_TIME"] + "/" + field("SlurmdStartTime"),
			cloud: has("CLOUD"), rising: has("POWERING_UP"), down: !has("POWERING_UP") && (has("POWERING_DOWN") || has("POWERED_DOWN")),
			timedOut: has("DOWN") && has("POWERED_DOWN") && field("Reason") == "ResumeTimeout",
		}
	}
	if len(c.nodes) == 0 && !strings.HasPrefix(nodes, "No nodes") {
		return c, fmt.Errorf("scontrol show nodes gave %.80q", nodes)
	}
	return c, nil
}
