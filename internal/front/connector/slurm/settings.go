package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/scaler/scaler/internal/base/userfile"
	"github.com/scaler/scaler/pkg/events"
)

// Settings hold all that a call needs, since Slurm gives its programs no environment.
type Settings struct {
	// Nodes maps hostlists to groups or pools.
	Nodes     map[string]string `yaml:"nodes"`
	Source    string            `yaml:"source"`
	Network   string            `yaml:"network"`
	Scontrol  string            `yaml:"scontrol"`
	SlurmConf string            `yaml:"slurmConf"`
	Log       string            `yaml:"log"`
	Namespace string            `yaml:"namespace"`
	NATS      NATS              `yaml:"nats"`

	path    string
	groupOf map[string]string
	network netip.Prefix
}

// NATS has the publisher's --nats-* flags.
type NATS struct {
	URL         string `yaml:"url"`
	Creds       string `yaml:"creds"`
	NKey        string `yaml:"nkey"`
	Token       string `yaml:"token"`
	User        string `yaml:"user"`
	Password    string `yaml:"password"`
	CA          string `yaml:"ca"`
	Cert        string `yaml:"cert"`
	Key         string `yaml:"key"`
	TLSFirst    bool   `yaml:"tlsFirst"`
	Domain      string `yaml:"domain"`
	InboxPrefix string `yaml:"inboxPrefix"`
	Timeout     string `yaml:"timeout"`
}

// Load reads a file of settings, and names every fault in it. Relative paths start at its folder.
func Load(path string) (*Settings, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	s := &Settings{path: path, groupOf: map[string]string{}}
	if err := userfile.DecodeYAML(path, s); err != nil {
		return nil, err
	}
	s.Source, s.Scontrol = cmp.Or(s.Source, "slurm"), cmp.Or(s.Scontrol, "/usr/bin/scontrol")
	for _, file := range []*string{&s.Scontrol, &s.SlurmConf, &s.Log, &s.NATS.Creds, &s.NATS.NKey, &s.NATS.CA, &s.NATS.Cert, &s.NATS.Key} {
		if *file != "" && !filepath.IsAbs(*file) {
			*file = filepath.Join(filepath.Dir(path), *file)
		}
	}

	var faults []error
	note := func(key string, err error) {
		if err != nil {
			faults = append(faults, fmt.Errorf("%s: %s: %w", path, key, err))
		}
	}
	if len(s.Nodes) == 0 {
		note("nodes", errors.New(`map Slurm's nodes to groups or pools, as in "c[1-8]": ci`))
	}
	for _, hostlist := range slices.Sorted(maps.Keys(s.Nodes)) {
		err := s.assign(hostlist, s.Nodes[hostlist])
		if note("nodes", err); errors.Is(err, errTooMany) {
			break
		}
	}
	if events.Token(s.Source) != s.Source {
		note("source", errors.New("use up to 128 letters, digits, '_' and '-'"))
	}
	if s.Network != "" {
		if s.network, err = netip.ParsePrefix(s.Network); err != nil {
			note("network", fmt.Errorf("%q is not a network such as 10.0.0.0/16", s.Network))
		}
	}
	_, err = exec.LookPath(s.Scontrol)
	note("scontrol", err)
	return s, errors.Join(faults...)
}

func (s *Settings) assign(hostlist, group string) error {
	names, err := Expand(hostlist)
	if err = cmp.Or(err, events.ValidateGroup(group)); err != nil {
		return err
	}
	if len(s.groupOf)+len(names) > maxHosts {
		return errTooMany
	}
	for _, name := range names {
		if other, taken := s.groupOf[name]; taken {
			return fmt.Errorf("%s is listed twice, for %s and for %s", name, other, group)
		}
		s.groupOf[name] = group
	}
	return nil
}

// address picks the one at which Slurm reaches a machine. It is empty if the provider gives none, as local does.
func (s *Settings) address(machine events.Node) (string, error) {
	var first string
	for _, text := range machine.Addresses {
		switch address, err := netip.ParseAddr(text); {
		case err != nil:
		case s.network.Contains(address), s.Network == "" && address.Is4():
			return text, nil
		default:
			first = cmp.Or(first, text)
		}
	}
	if s.Network != "" {
		return "", fmt.Errorf("machine %s has no address in the network %s, only %v", machine.ID, s.Network, machine.Addresses)
	}
	return first, nil
}
