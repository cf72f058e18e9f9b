package process

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestACredentialGivenInPlaceOfItsFileIsNotShown(t *testing.T) {
	t.Parallel()
	const pasted = "dUmmy0123Secret4567"
	dir, closed := t.TempDir(), fmt.Sprint("127.0.0.1:", proctest.FreePort(t))
	for name, account := range map[string]string{"file": "tokenFile: " + pasted, "env": "tokenEnv: a_" + pasted[:15], "comma": "tokenFile: a," + pasted} {
		proctest.Must(t, os.WriteFile(filepath.Join(dir, name+".yaml"), fmt.Appendf(nil,
			"accounts: {a: {provider: hetzner, clusterName: c, endpoint: 'http://%s', %s}}\n"+
				"groups: {g: {max: 1, spec: {serverType: cx22, location: fsn1, image: debian-12}}}", closed, account), 0o600))
	}
	const serve = "scaler-publisher serve --listen 127.0.0.1:0 "
	for command, says := range map[string]string{
		"scaler-worker check --online --config file.yaml":                                 "no such file",
		"scaler-worker check --online --config env.yaml":                                  "is not set",
		"scaler-worker check --config comma.yaml":                                         "quotes",
		"scaler-worker check --config @":                                                  "--config",
		"scaler-worker import --cloud-provider packet --nodes 0:1:a --cloud-config @":     "--cloud-config",
		"scaler-publisher status --nats-creds @":                                          "--nats-creds",
		"SCALER_NATS_NKEY=@ scaler-publisher status":                                      "--nats-nkey",
		"scaler-publisher status --nats-ca @ --nats-cert @ --nats-key @":                  "--nats-cert",
		"scaler-publisher status --nats-ca /dev/zero":                                     "larger than 1 MiB",
		"scaler-publisher status --nats-url nats://me:@":                                  "--nats-url",
		serve + "--tokens @ --tls-cert file.yaml --tls-key @":                             "--tls-key",
		serve + "--tokens /dev/zero":                                                      "larger than",
		serve + "--grpc-listen 127.0.0.1:0 --grpc-cert @ --grpc-key @ --grpc-client-ca @": "--grpc-key",
	} {
		args, env := strings.Fields(strings.ReplaceAll(command, "@", pasted)), []string{"SCALER_NATS_URL=" + closed}
		if strings.Contains(args[0], "=") {
			args, env = args[1:], append(env, args[0])
		}
		process := proctest.Run(t, 2, proctest.Command{Path: proctest.Program(t, args[0]), Args: args[1:], Env: env, Dir: dir})
		if output := process.Stdout() + process.Stderr(); strings.Contains(output, pasted[:15]) || !strings.Contains(output, says) {
			t.Errorf("%s, which should say %q:\n%s", command, says, output)
		}
	}
}
