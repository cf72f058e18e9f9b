//go:build integration

package connectors

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
)

// Nothing listens at the nodes' NodeAddr, so a job runs only if resume has given the right one. ResumeTimeout outlasts
// the test, so only resume can have a job requeued.
const slurmConf = `ClusterName=test
SlurmUser=$USER
SlurmdUser=$USER
SlurmctldHost=$HOST($ADDRESS)
SlurmctldPort=$PORT
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$DIR/munge.sock
StateSaveLocation=$DIR/state
SlurmdSpoolDir=$DIR/spool-%n
SlurmctldPidFile=$DIR/slurmctld.pid
SlurmdPidFile=$DIR/%n.pid
SlurmdLogFile=$DIR/%n.log
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SlurmctldParameters=idle_on_node_suspend,power_save_interval=1
PrivateData=cloud
TreeWidth=65533
ResumeProgram=$DIR/resume
SuspendProgram=$DIR/suspend
ResumeFailProgram=$DIR/fail
ResumeTimeout=600
SuspendTimeout=1
SuspendTime=3
NodeName=c01 NodeAddr=127.0.0.9 Port=$PORT State=CLOUD
NodeName=c02 NodeAddr=127.0.0.9 Port=$PORT State=CLOUD
NodeName=gpu1 NodeAddr=127.0.0.9 Port=$PORT State=CLOUD
PartitionName=cpu Nodes=c[01-02] Default=YES
PartitionName=gpu Nodes=gpu1
`

// While the file "lose" exists, suspends are lost.
const slurmProgram = `#!/bin/sh
[ "${0##*/}" = suspend ] && [ -e '%[1]s/lose' ] && exit
exec timeout 120 '%[2]s' slurm "${0##*/}" "$1" --config '%[1]s/slurm.yaml'
`

// startSlurm lets machines run slurmd, and returns the address at which they listen. It comes before the workers.
func (s *site) startSlurm() string {
	host, err := os.Hostname()
	proctest.Must(s, err)
	// Slurm's daemons listen either everywhere or at the host name's address, which is usually a loopback one.
	address, err := net.ResolveIPAddr("ip4", host)
	proctest.Must(s, err)
	me, err := user.Current()
	proctest.Must(s, err)
	host, _, _ = strings.Cut(host, ".")
	values := map[string]string{"USER": me.Username, "HOST": host, "ADDRESS": address.String(), "DIR": s.dir}
	s.write("slurm.conf", os.Expand(slurmConf, func(key string) string {
		if key == "PORT" {
			return fmt.Sprint(proctest.FreePort(s))
		}
		return values[key]
	}))
	for _, name := range []string{"resume", "suspend", "fail"} {
		s.write(name, fmt.Sprintf(slurmProgram, s.dir, proctest.Program(s, "scaler-publisher")))
	}
	s.write("slurm.yaml", fmt.Sprintf("nats: {url: %q}\nscontrol: %q\nlog: slurm.log\nnodes:\n  c[01-02]: shared\n  gpu1: gone\n", s.URL, proctest.Tool(s, "scontrol")))
	for _, name := range []string{"slurmd", "scontrol"} {
		proctest.Must(s, os.Symlink(proctest.Tool(s, name), filepath.Join(s.bin, name)))
	}
	s.env = append(s.env, "SLURM_CONF="+filepath.Join(s.dir, "slurm.conf"), "SLURM_POLL_SECONDS=1",
		"MUNGE_KEY_FILE="+filepath.Join(s.dir, "given.key"), "MUNGE_START=true")
	s.Cleanup(func() {
		if s.Failed() {
			s.Log(s.read("slurm.log"), s.read("c01.log"), s.read("job.out"))
		}
	})

	s.write("munge.key", rand.Text()+rand.Text())
	munged := []string{"--foreground", "--force"}
	for flag, file := range map[string]string{"key-file": "munge.key", "socket": "munge.sock", "pid-file": "munge.pid", "seed-file": "munge.seed"} {
		munged = append(munged, "--"+flag+"="+filepath.Join(s.dir, file))
	}
	proctest.Start(s, proctest.Command{Path: proctest.Tool(s, "munged"), Args: munged})
	s.until("munged", func() bool { return s.read("munge.pid") != "" })
	proctest.Start(s, proctest.Command{Path: proctest.Tool(s, "slurmctld"), Args: []string{"-D"}, Dir: s.dir, Env: s.env})
	return address.String()
}

func (s *site) slurm(program string, args ...string) string {
	s.Helper()
	cmd := exec.CommandContext(proctest.Context(s), proctest.Tool(s, program), args...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), s.env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		s.Fatalf("%s %v: %v: %s", program, args, err, output)
	}
	return strings.TrimSpace(string(output))
}

// awaitShown waits until scontrol shows all of some texts for a job or a node.
func (s *site) awaitShown(kind, name string, texts ...string) {
	s.Helper()
	s.until(fmt.Sprint(kind, " ", name, " to show ", texts), func() bool {
		shown := s.slurm("scontrol", "show", kind, name)
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(shown, text) })
	})
}

func TestSlurmSharesAPoolWithGitea(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	// Slurm starts jobs on new nodes every 30 s from its own start, so it goes first.
	address := s.startSlurm()
	server := s.startGitea()
	s.configure("", `groups:
  cheap: {max: 1, price: 1}
  steady: {max: 5, price: 2}
  gone: {max: 1, spec: {stock: 0}}
pools:
  shared: {groups: [cheap, steady]}`)
	// A local machine has an address only if its file gives one.
	s.write("address.sh", fmt.Sprintf(`sed '1s/{/{"addresses":["%s"],/' "$SCALER_NODE_FILE" >"$SCALER_NODE_DIR/file" && mv "$SCALER_NODE_DIR/file" "$SCALER_NODE_FILE"`, address))
	s.write("scaler.yaml", strings.Replace(s.read("scaler.yaml"), "start: ", "start: sh '"+s.dir+"/address.sh'; ", 1))
	s.write("connectors.yaml", fmt.Sprintf(`connectors:
  forge: {kind: gitea, url: %q, scope: orgs/acme, tokenFile: gitea.token, group: shared, labels: [vm], max: 1, shrinkDelay: 2s}
  slurm: {kind: slurm, group: [shared, gone], mungeKeyFile: munge.key}`, server.URL))
	s.startWorker()
	s.startGateway()
	atZero := func() {
		for _, group := range []string{"cheap", "steady", "gone"} {
			s.awaitSpares(group, 0)
		}
	}
	atZero()
	proctest.Run(t, 0, s.command("scaler-publisher", "slurm", "check", "--config", "slurm.yaml"))

	job := s.slurm("sbatch", "--parsable", "--nodes=2", "--output=job.out", "--wrap=srun printenv SLURMD_NODENAME")
	soldOut := s.slurm("sbatch", "--parsable", "--partition=gpu", "--wrap=true")
	s.write("go", "")
	s.pushJobs(server, 1)
	s.awaitShown("job", soldOut, "JobState=PENDING", "Restarts=1")
	s.awaitShown("node", "gpu1", "State=IDLE", "Reason=scaler: out_of_stock")
	s.slurm("scontrol", "hold", soldOut)
	s.awaitPassed(server, 1)
	s.awaitShown("job", job, "JobState=COMPLETED")
	if ran := slices.Sorted(strings.FieldsSeq(s.read("job.out"))); !slices.Equal(ran, []string{"c01", "c02"}) {
		t.Errorf("the job printed %q", ran)
	}
	atZero()
	s.awaitRunners(server)

	usage, err := s.Client.Usage(t.Context(), client.UsageQuery{Group: "shared"})
	proctest.Must(t, err)
	for _, source := range []string{"slurm", "forge"} {
		if !slices.ContainsFunc(usage.Rows, func(row events.UsageRow) bool { return row.Key == source && row.Cost > 0 }) {
			t.Errorf("%s is not billed in %+v", source, usage.Rows)
		}
	}

	// The name's second life ends with no call at all.
	s.awaitShown("node", "c01", "POWERED_DOWN")
	s.write("lose", "")
	s.slurm("scontrol", "update", "NodeName=c01", "State=POWER_UP")
	var causes []events.Cause
	s.until("c01's second machine to be freed", func() bool {
		causes = nil
		for item, err := range s.Client.History(t.Context(), client.HistoryQuery{Group: "shared", Claim: "c01"}) {
			if proctest.Must(t, err); item.Entry != nil && item.Entry.Kind == events.ChangeFreed {
				causes = append(causes, item.Entry.Cause)
			}
		}
		return len(causes) > 1
	})
	if node := s.slurm("scontrol", "show", "node", "c01"); causes[1] != events.CauseDone || !strings.Contains(node, "POWERED_DOWN") {
		t.Errorf("c01's machines were freed as %v, and Slurm shows %s", causes, node)
	}
	atZero()
	if s.read("given.key") != s.read("munge.key") {
		t.Error("the machines have not got the munge key")
	}
}
