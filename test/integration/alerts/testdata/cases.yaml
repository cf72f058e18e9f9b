# Each check lists every alert that fires at its time, so a case also shows that the other rules keep quiet.
rule_files: [../../../../deploy/helm/scaler/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: no worker is scraped
    interval: 1m
    input_series:
      - {series: 'scaler_groups{instance="a"}', values: 1x9 stale}
    promql_expr_test:
      - {eval_time: 14m, expr: &firing 'count without (alertstate, severity) (ALERTS{alertstate="firing"})', exp_samples: []}
      - eval_time: 16m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ScalerNoWorkers"}', value: 1}
  - name: one worker is not ready, and another only restarts
    interval: 1m
    input_series:
      - {series: 'scaler_groups{instance="a"}', values: 1x70}
      - {series: 'scaler_worker_ready{instance="a"}', values: 0x10}
      - {series: 'scaler_worker_ready{instance="b"}', values: 1 0 0 1x10}
    promql_expr_test:
      - {eval_time: 4m, expr: *firing, exp_samples: []}
      - eval_time: 6m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ScalerWorkerNotReady",instance="a"}', value: 1}
  - name: NATS goes away under every worker
    interval: 1m
    input_series:
      - {series: 'scaler_groups{instance="a"}', values: 0x10}
      - {series: 'scaler_worker_ready{instance="a"}', values: 1 0x9}
      - {series: 'scaler_worker_ready{instance="b"}', values: 1 0x9}
    promql_expr_test:
      - {eval_time: 2m, expr: *firing, exp_samples: []}
      - eval_time: 4m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ScalerNoWorkerReady"}', value: 1}
  - name: one crash moves many groups, and then crashes go on
    interval: 1m
    input_series:
      - {series: 'scaler_groups{instance="a"}', values: 1x70}
      - {series: 'scaler_takeovers_total{instance="a"}', values: 0 0 500x40 501x4 502x4 503x15}
    promql_expr_test:
      - {eval_time: 30m, expr: *firing, exp_samples: []}
      - eval_time: 56m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ScalerFrequentTakeovers"}', value: 1}
  - name: a reload is refused and later mended
    interval: 1m
    input_series:
      - {series: 'scaler_groups{instance="a"}', values: 1x70}
      - {series: 'scaler_config_last_reload_successful{instance="a"}', values: 0x9 1x5}
    promql_expr_test:
      - {eval_time: 4m, expr: *firing, exp_samples: []}
      - eval_time: 6m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ScalerReloadRefused",instance="a"}', value: 1}
      - {eval_time: 11m, expr: *firing, exp_samples: []}
  - name: a rollout stops halfway
    interval: 1m
    input_series:
      - {series: 'scaler_groups{instance="a"}', values: 1x70}
      - {series: 'scaler_group_config_disputed{group="a"}', values: 1x20}
      - {series: 'scaler_group_config_disputed{group="b"}', values: 1x20}
    promql_expr_test:
      - {eval_time: 14m, expr: *firing, exp_samples: []}
      - eval_time: 16m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ScalerConfigDisputed"}', value: 1}
  - name: a group stalls and its backlog ages
    interval: 1m
    input_series:
      - {series: 'scaler_groups{instance="a"}', values: 1x70}
      - {series: 'scaler_group_stalled_seconds{group="web"}', values: 0+60x10}
      - {series: 'scaler_group_backlog_age_seconds{group="web"}', values: 0+60x10}
    promql_expr_test:
      - {eval_time: 2m, expr: *firing, exp_samples: []}
      - eval_time: 3m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ScalerGroupStalled",group="web"}', value: 1}
      - eval_time: 7m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ScalerGroupStalled",group="web"}', value: 1}
          - {labels: '{alertname="ScalerBacklogOld",group="web"}', value: 1}
  - name: results are not stored
    interval: 1m
    input_series:
      - {series: 'scaler_groups{instance="a"}', values: 1x70}
      - {series: 'scaler_group_unstored_result_age_seconds{group="web"}', values: 0+60x10}
      - {series: 'scaler_group_unstored_result_age_seconds{group="busy"}', values: 0.1x10}
    promql_expr_test:
      - {eval_time: 2m, expr: *firing, exp_samples: []}
      - eval_time: 3m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ScalerResultsNotStored",group="web"}', value: 1}
  - name: a failing group keeps its alert when it moves
    interval: 1m
    input_series:
      - {series: 'scaler_groups{instance="a"}', values: 1x70}
      - {series: 'scaler_group_failing{group="web",instance="a"}', values: 1x5 stale}
      - {series: 'scaler_group_failing{group="web",instance="b"}', values: _x6 1x10}
    promql_expr_test:
      - {eval_time: 9m, expr: *firing, exp_samples: []}
      - eval_time: 11m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ScalerGroupFailing",group="web"}', value: 1}
  - name: of two short groups, one is paused
    interval: 1m
    input_series:
      - {series: 'scaler_groups{instance="a"}', values: 1x70}
      - {series: 'scaler_group_target_nodes{group="web"}', values: 3x40}
      - {series: 'scaler_group_ready_nodes{group="web"}', values: 1x40}
      - {series: 'scaler_group_target_nodes{group="held"}', values: 3x40}
      - {series: 'scaler_group_ready_nodes{group="held"}', values: 1x40}
      - {series: 'scaler_group_paused{group="held"}', values: 1x40}
    promql_expr_test:
      - {eval_time: 29m, expr: *firing, exp_samples: []}
      - eval_time: 31m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ScalerGroupBelowTarget",group="web"}', value: 1}
  - name: one request fails for its credential
    interval: 1m
    input_series:
      - {series: 'scaler_groups{instance="a"}', values: 1x70}
      - {series: 'scaler_results_total{outcome="failed",reason="auth"}', values: 0x5 1x30}
    promql_expr_test:
      - {eval_time: 4m, expr: *firing, exp_samples: []}
      - eval_time: 7m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ScalerProviderRefuses",reason="auth"}', value: 1}
      - {eval_time: 25m, expr: *firing, exp_samples: []}
  - name: senders' own mistakes alert nobody
    interval: 1m
    input_series:
      - {series: 'scaler_groups{instance="a"}', values: 1x70}
      - {series: 'scaler_results_total{outcome="failed",reason="invalid"}', values: 0+50x30}
      - {series: 'scaler_results_total{outcome="failed",reason="timeout"}', values: 0+1x30}
    promql_expr_test:
      - {eval_time: 25m, expr: *firing, exp_samples: []}
  - name: a fifth of requests time out
    interval: 1m
    input_series:
      - {series: 'scaler_groups{instance="a"}', values: 1x70}
      - {series: 'scaler_results_total{outcome="completed"}', values: 0+8x30}
      - {series: 'scaler_results_total{outcome="failed",reason="timeout"}', values: 0+2x30}
    promql_expr_test:
      - {eval_time: 14m, expr: *firing, exp_samples: []}
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ScalerRequestsFailing"}', value: 1}
  - name: one account is throttled often and one rarely
    interval: 1m
    input_series:
      - {series: 'scaler_groups{instance="a"}', values: 1x70}
      - {series: 'scaler_provider_calls_total{account="hot",result="ok"}', values: 0+10x30}
      - {series: 'scaler_provider_calls_total{account="hot",result="throttled"}', values: 0+5x30}
      - {series: 'scaler_provider_calls_total{account="calm",result="ok"}', values: 0+100x30}
      - {series: 'scaler_provider_calls_total{account="calm",result="throttled"}', values: 0+1x30}
    promql_expr_test:
      - {eval_time: 14m, expr: *firing, exp_samples: []}
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ScalerProviderThrottling",account="hot"}', value: 1}
  - name: a stream fills
    interval: 1m
    input_series:
      - {series: 'scaler_groups{instance="a"}', values: 1x70}
      - {series: 'scaler_stream_fill_ratio{stream="R",limit="account"}', values: 0.85x14 0.99x5}
      - {series: 'scaler_stream_fill_ratio{stream="R",limit="stream"}', values: 0x20}
    promql_expr_test:
      - {eval_time: 9m, expr: *firing, exp_samples: []}
      - eval_time: 11m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ScalerStreamFilling",stream="R",limit="account"}', value: 1}
      - eval_time: 17m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ScalerStreamFilling",stream="R",limit="account"}', value: 1}
          - {labels: '{alertname="ScalerStreamFull",stream="R",limit="account"}', value: 1}
  - name: a NATS server stays away
    interval: 1m
    input_series:
      - {series: 'scaler_groups{instance="a"}', values: 1x70}
      - {series: 'scaler_stream_replicas{stream="R"}', values: 3x20}
      - {series: 'scaler_stream_current_replicas{stream="R"}', values: 3 2x20}
    promql_expr_test:
      - {eval_time: 9m, expr: *firing, exp_samples: []}
      - eval_time: 12m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ScalerStreamReplicaBehind",stream="R"}', value: 1}
  - name: claims wait for room, in one group only for a while
    interval: 1m
    input_series:
      - {series: 'scaler_groups{instance="a"}', values: 1x70}
      - {series: 'scaler_group_waiting_claims{group="full"}', values: 2x70}
      - {series: 'scaler_group_waiting_claims{group="busy"}', values: 2x20 stale}
    promql_expr_test:
      - {eval_time: 59m, expr: *firing, exp_samples: []}
      - eval_time: 61m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ScalerClaimsWaiting",group="full"}', value: 1}
  - name: no member delivers what a pool lacks
    interval: 1m
    input_series:
      - {series: 'scaler_groups{instance="a"}', values: 1x40}
      - {series: 'scaler_pool_missing_nodes{group="ci"}', values: 2x40}
    promql_expr_test:
      - {eval_time: 29m, expr: *firing, exp_samples: []}
      - eval_time: 31m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ScalerPoolShort",group="ci"}', value: 1}
  - name: a request meets maxRemoval, and another is forbidden
    interval: 1m
    input_series:
      - {series: 'scaler_groups{instance="a"}', values: 1x70}
      - {series: 'scaler_results_total{outcome="failed",reason="limit"}', values: 0x5 1x20}
      - {series: 'scaler_results_total{outcome="failed",reason="forbidden"}', values: 0x5 1x20}
    promql_expr_test:
      - {eval_time: 4m, expr: *firing, exp_samples: []}
      - eval_time: 8m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ScalerRequestsRefused",reason="limit"}', value: 1}
          - {labels: '{alertname="ScalerRequestsRefused",reason="forbidden"}', value: 1}
  - name: groups have some, none or all of their spares, or are paused
    interval: 1m
    input_series:
      - {series: 'scaler_groups{instance="a"}', values: 1x70}
      - {series: 'scaler_group_wanted_spares{group="some"}', values: 3x40}
      - {series: 'scaler_group_wanted_spares{group="none"}', values: 3x40}
      - {series: 'scaler_group_wanted_spares{group="all"}', values: 3x40}
      - {series: 'scaler_group_wanted_spares{group="paused"}', values: 3x40}
      - {series: 'scaler_group_ready_spares{group="some"}', values: 1x40}
      - {series: 'scaler_group_ready_spares{group="all"}', values: 3x40}
      - {series: 'scaler_group_paused{group="paused"}', values: 1x40}
      - {series: 'scaler_group_wanted_spares{group="(unconfigured)"}', values: 0x40}
    promql_expr_test:
      - {eval_time: 29m, expr: *firing, exp_samples: []}
      - eval_time: 31m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ScalerSparesShort",group="some"}', value: 1}
          - {labels: '{alertname="ScalerSparesShort",group="none"}', value: 1}
  - name: the brake is on, a gateway is away, and boots fail often or once
    interval: 1m
    input_series:
      - {series: 'scaler_groups{instance="a"}', values: 1x70}
      - {series: 'scaler_group_braked{group="a"}', values: 1x10}
      - {series: 'scaler_group_no_gateway{group="b"}', values: 1x10}
      - {series: 'scaler_group_failed_boots{group="c"}', values: 3x10}
      - {series: 'scaler_group_failed_boots{group="d"}', values: 1x10}
    promql_expr_test:
      - {eval_time: 4m, expr: *firing, exp_samples: []}
      - eval_time: 6m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ScalerReplacementBraked",group="a"}', value: 1}
          - {labels: '{alertname="ScalerNoGatewayForCheckIns",group="b"}', value: 1}
          - {labels: '{alertname="ScalerBootsFailing",group="c"}', value: 1}
  - name: aged nodes stay, in one group under a pause
    interval: 1m
    input_series:
      - {series: 'scaler_groups{instance="a"}', values: 1x370}
      - {series: 'scaler_group_aged_nodes{group="held"}', values: 1x370}
      - {series: 'scaler_group_aged_nodes{group="paused"}', values: 1x370}
      - {series: 'scaler_group_paused{group="paused"}', values: 1x370}
    promql_expr_test:
      - {eval_time: 359m, expr: *firing, exp_samples: []}
      - eval_time: 361m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ScalerAgedNodesStay",group="held"}', value: 1}
  - name: the history is stuck, in one group only briefly, and then loses entries
    interval: 1m
    input_series:
      - {series: 'scaler_groups{instance="a"}', values: 1x50}
      - {series: 'scaler_group_history_stuck{group="long"}', values: 1x20 stale}
      - {series: 'scaler_group_history_stuck{group="brief"}', values: 1x2 stale}
      - {series: 'scaler_history_missed_entries_total{instance="a"}', values: 0x10 40x40}
    promql_expr_test:
      - {eval_time: 4m, expr: *firing, exp_samples: []}
      - eval_time: 6m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ScalerHistoryStuck",group="long"}', value: 1}
      - eval_time: 13m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ScalerHistoryStuck",group="long"}', value: 1}
          - {labels: '{alertname="ScalerHistoryLost"}', value: 1}
      - {eval_time: 40m, expr: *firing, exp_samples: []}
