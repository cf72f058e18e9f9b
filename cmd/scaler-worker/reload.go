package main

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/runtime/kube"
	"github.com/scaler/scaler/internal/runtime/telemetry"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/worker"
)

// reloader reads --config again for a running worker.
type reloader struct {
	flags   *runFlags
	drivers []providers.Driver
	cluster *kube.Cluster
	worker  *worker.Worker
	log     zerolog.Logger
	metrics *telemetry.Reloads
}

func (r *reloader) serve(ctx context.Context, hangups <-chan os.Signal) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-hangups:
		}
		if r.flags.config == "" {
			r.log.Warn().Msg("SIGHUP ignored: there is no --config to reload")
			continue
		}
		file, err := r.reload()
		r.metrics.Tried(err)
		if err != nil {
			r.log.Error().Strs("faults", strings.Split(err.Error(), "\n")).Msg("reload refused; the old configuration keeps running")
			continue
		}
		file.logWarnings(r.log)
		r.log.Info().Str("config", file.name).Int("groups", len(file.Groups)).Msg("configuration reloaded")
	}
}

func (r *reloader) reload() (*configFile, error) {
	file, err := readConfig(r.flags.config, r.drivers)
	if err != nil {
		return nil, err
	}
	if err := checkChoiceOfNATS(r.flags, file, nil); err != nil {
		return nil, errors.Join(err, errors.New("flags change only with a restart"))
	}
	if err := loadCluster(r.cluster, file.Config); err != nil {
		return nil, err
	}
	return file, r.worker.Reload(file.data)
}
