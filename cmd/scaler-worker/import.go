package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/scaler/scaler/internal/config/caimport"
	"github.com/scaler/scaler/internal/front/cli"
	"github.com/scaler/scaler/pkg/providers"
)

func newImportCommand(drivers []providers.Driver) *cobra.Command {
	var flags caimport.Flags
	cmd := &cobra.Command{
		Use:   "import --cloud-provider NAME --nodes MIN:MAX:NAME",
		Short: "Turn cluster-autoscaler's settings into a configuration",
		Long: `Import takes cluster-autoscaler's flags and prints a configuration for the same node groups.
Give it the whole command of the Deployment: it names the flags and keys that it does not use.
It contacts nothing and prints no secret: cloud-init templates go to files that the configuration names.`,
		Example: "  scaler-worker import --cloud-provider=packet --nodes=0:10:pool1 --cloud-config=cfg.ini > scaler.yaml",
		// cobra would refuse cluster-autoscaler's other flags, or drop them unnamed. Args runs before variables fill in flags.
		DisableFlagParsing: true,
		Args: func(cmd *cobra.Command, args []string) error {
			own, others, err := caimport.SplitArguments(args, func(name string) bool { return cmd.Flags().Lookup(name) != nil })
			if err != nil {
				return err
			}
			if slices.Contains(own, "--help") {
				return pflag.ErrHelp
			}
			flags.Others = others
			return cmd.Flags().Parse(own)
		},
		ValidArgsFunction: completeCloud,
		RunE: func(cmd *cobra.Command, _ []string) error {
			result, err := caimport.Import(flags)
			if err != nil {
				return usage(err)
			}
			if err := writeAndCheck(result, drivers); err != nil {
				return err
			}
			for _, path := range slices.Sorted(maps.Keys(result.Files)) {
				cmd.PrintErrf("A cloud-init template, which may hold secrets, is in %s\n", cli.Printable(path))
			}
			if len(result.Unused) > 0 {
				cmd.PrintErrf("Not used: %s\n", strings.Join(result.Unused, ", "))
			}
			_, err = cmd.OutOrStdout().Write(result.YAML)
			return err
		},
	}
	set := cmd.Flags()
	set.StringVar(&flags.CloudProvider, "cloud-provider", "", "`name` of the cloud: "+strings.Join(caimport.Clouds(), ", "))
	set.StringArrayVar(&flags.Nodes, "nodes", nil, "a node group, as `min:max:name`; repeat it for each")
	set.StringVar(&flags.ClusterName, "cluster-name", "", "`name` of the cluster, where the cloud config has none")
	set.StringVar(&flags.CloudConfig, "cloud-config", "", "cluster-autoscaler's INI `file`")
	set.StringVar(&flags.Region, "region", "", "`id` of the region, for a cloud that has them (default: cluster-autoscaler's variable)")
	set.StringVar(&flags.CloudInitDir, "cloud-init-dir", "cloud-init", "`folder` to write cloud-init templates to")
	return cmd
}

func completeCloud(_ *cobra.Command, args []string, begun string) ([]string, cobra.ShellCompDirective) {
	if strings.HasPrefix(begun, "--cloud-provider=") || (len(args) > 0 && args[len(args)-1] == "--cloud-provider") {
		return caimport.Clouds(), cobra.ShellCompDirectiveNoFileComp
	}
	return nil, cobra.ShellCompDirectiveDefault
}

// writeAndCheck writes the files first, since the check reads them. A failure leaves none of them behind.
func writeAndCheck(result caimport.Result, drivers []providers.Driver) (err error) {
	var made []string
	defer func() {
		if err != nil {
			for _, path := range made {
				_ = os.Remove(path)
			}
		}
	}()
	for path, data := range result.Files {
		created, err := writePrivate(path, data)
		if created {
			made = append(made, path)
		}
		if err != nil {
			return fmt.Errorf("--cloud-init-dir: %w", err)
		}
	}
	_, err = parseConfig("the imported configuration", ".", result.YAML, drivers)
	return usage(err)
}

// writePrivate makes a file that only its owner reads. It never replaces one, which somebody may have edited.
func writePrivate(path string, data []byte) (created bool, err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return false, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		if present, err := os.ReadFile(path); err != nil || bytes.Equal(present, data) {
			return false, err
		}
		return false, fmt.Errorf("%s exists and differs; move it away, or name another folder", path)
	}
	if err != nil {
		return false, err
	}
	_, err = file.Write(data)
	return true, errors.Join(err, file.Close())
}
