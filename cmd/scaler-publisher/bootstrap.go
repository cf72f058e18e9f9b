package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/spf13/cobra"

	"github.com/scaler/scaler/internal/front/cli"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
)

const (
	maxSecretBytes = 1 << 20
	// pipeDelay is how long a command's children may keep its output open once it has ended.
	pipeDelay = time.Second
)

func newBootstrapCommand(global *globalFlags) *cobra.Command {
	source := events.DefaultSource
	var logFlags cli.LogFlags
	cmd := &cobra.Command{
		Use:   "bootstrap GROUP -- COMMAND [ARG...]",
		Short: "Give each node that a source has claimed a secret, made by a command",
		Long: `Give each node that a source has claimed a secret, made by a command.

The command runs whenever such a node asks. It gets the request as JSON on standard input, and as SCALER_GROUP,
SCALER_POOL, SCALER_SOURCE, SCALER_CLAIM, SCALER_NODE_ID and SCALER_NODE_NAME. Its standard output is the secret. If it
exits with anything but 0, or takes over 10s, the node is told to ask again. For a pool's claims, give the pool's name.`,
		Example: `  scaler-publisher bootstrap ci --source web -- ./make-runner-token`,
		GroupID: sendCommands,
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || len(args) == 1 {
				return errors.New("give a group, then -- and a command")
			}
			return events.ValidateGroup(args[0])
		},
		ValidArgsFunction: global.completeGroup,
		RunE: func(cmd *cobra.Command, args []string) error {
			group, command := args[0], args[1:]
			log, logErr := logFlags.Logger(cmd.ErrOrStderr())
			login, loginErr := global.nats.Options()
			_, pathErr := exec.LookPath(command[0])
			if err := errors.Join(logErr, loginErr, pathErr); err != nil {
				return cli.ExitError{Code: exitUsage, Err: err}
			}
			conn, err := cli.Connect("scaler-bootstrap", cmp.Or(global.nats.URL, cli.DefaultURL), login, log)
			if err != nil {
				return cli.ExitError{Code: exitUnknown, Err: err}
			}
			defer conn.Close()
			scaler, err := client.New(conn, client.Options{Namespace: global.nats.Namespace})
			if err != nil {
				return cli.ExitError{Code: exitUsage, Err: err}
			}
			log.Info().Str("group", group).Str("source", source).Msg("answering bootstrap requests")
			err = scaler.ServeBootstrap(cmd.Context(), group, source, func(ctx context.Context, request events.BootstrapRequest) ([]byte, error) {
				log := log.With().Str("claim", request.Claim).Str("node", request.Node.ID).Logger()
				secret, err := runForSecret(ctx, command, request, cmd.ErrOrStderr())
				if limit := conn.MaxPayload(); err == nil && int64(len(secret)) > limit {
					err = fmt.Errorf("its %d bytes outgrow this NATS account's max_payload of %d", len(secret), limit)
				}
				if err != nil {
					log.Warn().Err(err).Msg("the command gave no secret")
					return nil, err
				}
				log.Info().Msg("made a secret")
				return secret, nil
			})
			if err != nil {
				return cli.ExitError{Code: exitUnknown, Err: err}
			}
			return nil
		},
	}
	cmd.Flags().Var((*nonEmpty)(&source), "source", "the source whose claims to answer for")
	logFlags.Register(cmd)
	return cmd
}

func runForSecret(ctx context.Context, command []string, request events.BootstrapRequest, stderr io.Writer) ([]byte, error) {
	input, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	var output secretBuffer
	run := exec.CommandContext(ctx, command[0], command[1:]...)
	run.Stdin, run.Stdout, run.Stderr, run.WaitDelay = bytes.NewReader(append(input, '\n')), &output, stderr, pipeDelay
	run.Env = append(os.Environ(), "SCALER_GROUP="+request.Group, "SCALER_SOURCE="+request.Source, "SCALER_CLAIM="+request.Claim,
		"SCALER_POOL="+request.Pool, "SCALER_NODE_ID="+request.Node.ID, "SCALER_NODE_NAME="+request.Node.Name)
	if err := run.Run(); err != nil {
		return nil, cmp.Or(output.fault, ctx.Err(), err)
	}
	return output.data, nil
}

type secretBuffer struct {
	data  []byte
	fault error
}

func (b *secretBuffer) Write(data []byte) (int, error) {
	if len(b.data)+len(data) > maxSecretBytes {
		b.fault = errors.New("it printed more than 1 MiB")
		return 0, b.fault
	}
	b.data = append(b.data, data...)
	return len(data), nil
}
