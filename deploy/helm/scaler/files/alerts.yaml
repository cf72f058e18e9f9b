# Prometheus rules for scaler. docs/monitoring.md says what to do about each alert.
#
# Rules aggregate over workers, so that a group which moves keeps its alert. They keep job and namespace,
# so that installations stay apart.
groups:
  - name: scaler.workers
    rules:
      - alert: ScalerNoWorkers
        expr: absent(scaler_groups)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No scaler worker reports metrics.
          description: If none is running, requests wait in the stream and fail once their time is up.
      - alert: ScalerNoWorkerReady
        expr: max by (job, namespace) (scaler_worker_ready) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker takes work, so nothing is scaled.
          description: Usually NATS is down or has no quorum. The workers' logs say why.
      - alert: ScalerWorkerNotReady
        expr: scaler_worker_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Worker {{ $labels.instance }} takes no work.
          description: Its log says why. Usually it cannot reach NATS or may not use the streams.
      # One crash moves many groups at once, so this counts the five-minute spans that had any.
      - alert: ScalerFrequentTakeovers
        expr: count_over_time((sum by (job, namespace) (increase(scaler_takeovers_total[5m])) > 0)[30m:5m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: Groups keep being taken from workers that went silent.
          description: Look for workers that crash, run out of memory or lose NATS.
      - alert: ScalerReloadRefused
        expr: scaler_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Worker {{ $labels.instance }} refused its new configuration.
          description: It runs on with the old one, and would not start again. Its log lists the faults.
      - alert: ScalerConfigDisputed
        expr: count by (job, namespace) (scaler_group_config_disputed == 1)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Workers have different settings for some groups.
          description: Those groups keep their old settings until every worker has the same file.

  - name: scaler.groups
    rules:
      - alert: ScalerGroupStalled
        expr: max by (job, namespace, group) (scaler_group_stalled_seconds) > 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Group {{ $labels.group }} cannot load, read or save.
          description: It decides nothing until it can. Its worker's log says why.
      - alert: ScalerBacklogOld
        expr: max by (job, namespace, group) (scaler_group_backlog_age_seconds) > 300
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Requests for group {{ $labels.group }} have waited over 5 minutes for a decision.
          description: scaler-publisher status says what they wait for.
      - alert: ScalerResultsNotStored
        expr: max by (job, namespace, group) (scaler_group_unstored_result_age_seconds) > 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Results of group {{ $labels.group }} cannot be stored.
          description: They are safe in the group's record, but senders get no answer. The results stream is full or away.
      - alert: ScalerGroupFailing
        expr: max by (job, namespace, group) (scaler_group_failing) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The provider of group {{ $labels.group }} keeps failing.
          description: scaler-publisher status shows the last error.
      - alert: ScalerGroupBelowTarget
        expr: |
          max by (job, namespace, group) (scaler_group_ready_nodes < scaler_group_target_nodes)
            unless on (job, namespace, group) scaler_group_paused == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Group {{ $labels.group }} has had too few ready nodes for 30 minutes.
          description: scaler-publisher status shows which nodes are not ready and which specs are sold out.
      - alert: ScalerClaimsWaiting
        expr: max by (job, namespace, group) (scaler_group_waiting_claims) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Group {{ $labels.group }} has had claims waiting for room for an hour.
          description: scaler-publisher status shows who holds the room under max.
      - alert: ScalerPoolShort
        expr: max by (job, namespace, group) (scaler_pool_missing_nodes) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Pool {{ $labels.group }} has had too few ready nodes for 30 minutes.
          description: scaler-publisher status shows why each member was passed over.
      - alert: ScalerRequestsRefused
        expr: sum by (job, namespace, reason) (increase(scaler_results_total{reason=~"forbidden|limit"}[15m])) > 0
        labels: {severity: info}
        annotations:
          summary: Requests are refused with the reason {{ $labels.reason }}.
          description: scaler-publisher failed says who met which rule, such as sources, a quota or maxRemoval.

  - name: scaler.nodes
    rules:
      # With no spare ready that series is absent, so a plain comparison would miss the worst case.
      - alert: ScalerSparesShort
        expr: |
          max by (job, namespace, group) (scaler_group_wanted_spares > 0 unless scaler_group_ready_spares >= scaler_group_wanted_spares)
            unless on (job, namespace, group) scaler_group_paused == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Group {{ $labels.group }} has had too few spares for 30 minutes.
          description: Claims may wait for a boot. scaler-publisher status shows failed boots and sold-out specs.
      - alert: ScalerReplacementBraked
        expr: max by (job, namespace, group) (scaler_group_braked) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: So many nodes of group {{ $labels.group }} are unhealthy that none is replaced.
          description: Look for a cause that they share. scaler-publisher status marks them.
      - alert: ScalerNoGatewayForCheckIns
        expr: max by (job, namespace, group) (scaler_group_no_gateway) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No gateway passes on the check-ins of group {{ $labels.group }}.
          description: No new node becomes ready, and none is deleted for silence, until one does.
      - alert: ScalerBootsFailing
        expr: max by (job, namespace, group) (scaler_group_failed_boots) >= 3
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The new nodes of group {{ $labels.group }} keep failing to boot.
          description: scaler waits longer and longer between boots. Mend the image, then send resume.
      - alert: ScalerAgedNodesStay
        expr: |
          max by (job, namespace, group) (scaler_group_aged_nodes) > 0
            unless on (job, namespace, group) scaler_group_paused == 1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: Group {{ $labels.group }} has had nodes past maxAge for 6 hours.
          description: A claim or a protection keeps them, or no successor boots. scaler-publisher status marks them.

  - name: scaler.providers
    rules:
      - alert: ScalerProviderRefuses
        expr: sum by (job, namespace, reason) (increase(scaler_results_total{reason=~"auth|quota"}[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Requests fail with the reason {{ $labels.reason }}.
          description: No retry mends a credential or a quota. scaler-publisher failed lists the requests.
      - alert: ScalerRequestsFailing
        expr: |
          sum by (job, namespace) (increase(scaler_results_total{reason=~"expired|timeout|out_of_stock|provider_error"}[15m]))
            / sum by (job, namespace) (increase(scaler_results_total[15m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of requests fail through no fault of their senders.
          description: scaler-publisher failed lists them with their reasons.
      - alert: ScalerProviderThrottling
        expr: |
          sum by (job, namespace, account) (rate(scaler_provider_calls_total{result="throttled"}[5m]))
            / sum by (job, namespace, account) (rate(scaler_provider_calls_total[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of the calls of account {{ $labels.account }} are throttled.
          description: Lower the account's rateLimit, or poll less often.

  - name: scaler.streams
    rules:
      - alert: ScalerStreamFilling
        expr: max by (job, namespace, stream, limit) (scaler_stream_fill_ratio) > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Stream {{ $labels.stream }} is over 80% of its {{ $labels.limit }} limit.
          description: A full stream refuses new messages. Raise the limit.
      - alert: ScalerStreamFull
        expr: max by (job, namespace, stream, limit) (scaler_stream_fill_ratio) > 0.95
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Stream {{ $labels.stream }} is over 95% of its {{ $labels.limit }} limit.
          description: It is about to refuse new messages. Raise the limit, and do not purge results or records.
      - alert: ScalerStreamReplicaBehind
        expr: max by (job, namespace, stream) (scaler_stream_current_replicas < scaler_stream_replicas)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A copy of stream {{ $labels.stream }} is offline or behind.
          description: Losing another NATS server may stop all scaling.
      - alert: ScalerHistoryStuck
        expr: max by (job, namespace, group) (scaler_group_history_stuck) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The history of group {{ $labels.group }} is not being stored.
          description: Scaling goes on. Make room in the history stream, or give the workers the permission that their log names.
      - alert: ScalerHistoryLost
        expr: sum by (job, namespace) (increase(scaler_history_missed_entries_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Entries of the history have been lost.
          description: Usage is too low for that time. Mend what ScalerHistoryStuck reports.
