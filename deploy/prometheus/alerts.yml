groups:
  - name: balancer
    rules:
      - alert: BalancerDown
        expr: up{job="balancer"} == 0 or absent(up{job="balancer"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: A balancer does not answer. If it exited with code 3, it has halted.
          runbook_url: docs/operations.md#balancer-is-down

      # Without running tasks there is no lag to alert on.
      - alert: BalancerNotReady
        expr: balancer_ready == 0 unless ignoring (state) balancer_tasks{state="restoring"} > 0 unless balancer_stalled_tasks > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A balancer runs, but cannot reach Kafka or join its group, or its group's standbys have not warmed up.
          runbook_url: docs/operations.md#balancer-is-down

      # A halt ends the process, and a restart does not cure it. One that ends between scrapes shows as BalancerDown.
      - alert: BalancerHalted
        expr: changes(process_start_time_seconds{job="balancer"}[30m]) >= 3
        labels: { severity: critical }
        annotations:
          summary: A balancer keeps restarting. If it has halted, its last log line gives the cause and the remedy.
          runbook_url: docs/operations.md#balancer-has-halted

      - alert: BalancerTaskStalled
        expr: balancer_stalled_tasks > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: A task has input, and makes no progress with it. The balancer's log gives the cause.
          runbook_url: docs/operations.md#a-task-has-stalled

      - alert: BalancerLagGrowing
        expr: balancer_lag_records > 1000 and deriv(balancer_lag_records[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The lag on {{ $labels.topic }} partition {{ $labels.partition }} keeps growing."
          runbook_url: docs/operations.md#lag-is-growing

      - alert: BalancerPartitionBlocked
        expr: balancer_partition_blocked == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "An open transaction blocks {{ $labels.topic }} partition {{ $labels.partition }}."
          runbook_url: docs/operations.md#a-partition-is-blocked

      # Stalled is slower than 100 records a second, since standbys keep the gauge from standing quite still.
      - alert: BalancerRestoreStalled
        expr: balancer_tasks{state="restoring"} > 0 and ignoring (state) deriv(balancer_restore_remaining_records[3m]) > -100
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A balancer is restoring tasks, and gets no nearer to the end.
          runbook_url: docs/operations.md#a-restore-has-stalled

      # The second half sees the dead letters that came before an instance's first scrape.
      - alert: BalancerDeadLetters
        expr: >-
          increase(balancer_records_total{outcome="dead"}[15m]) > 0
          or (balancer_records_total{outcome="dead"} > 0 unless balancer_records_total{outcome="dead"} offset 15m)
        labels: { severity: warning }
        annotations:
          summary: Records were refused in the last 15 minutes, and count in no balance.
          runbook_url: docs/operations.md#dead-letters

      - alert: BalancerTransferStuck
        expr: balancer_transfers_in_transit_age_seconds > 120
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: A transfer has left its sender, and has not reached its receiver for minutes.
          runbook_url: docs/operations.md#a-transfer-is-stuck

      - alert: BalancerStateDiskFilling
        expr: balancer_store_free_bytes < 2 ^ 30 or predict_linear(balancer_store_free_bytes[1h], 6 * 3600) < 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The state disk has less than 1 GiB free, or will be full within 6 hours.
          runbook_url: docs/operations.md#the-state-disk-is-filling
