# promtool test rules alerts_test.yml
# Each check lists all the alerts that fire, so it also shows that the others are silent.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: healthy and idle
    interval: 1m
    input_series:
      - &up { series: 'up{job="balancer",instance="a"}', values: 1x120 }
      - { series: 'up{job="producer",instance="p"}', values: 0x120 }
      - { series: 'process_start_time_seconds{job="balancer",instance="a"}', values: 100x120 }
      - { series: 'balancer_ready{instance="a"}', values: 1x120 }
      - { series: 'balancer_tasks{instance="a",state="restoring"}', values: 0x120 }
      - { series: 'balancer_tasks{instance="a",state="running"}', values: 6x120 }
      - { series: 'balancer_restore_remaining_records{instance="a"}', values: 0x120 }
      - { series: 'balancer_lag_records{topic="in",partition="0"}', values: 1x120 }
      - { series: 'balancer_partition_blocked{topic="in",partition="0"}', values: 0x120 }
      - { series: 'balancer_records_total{instance="a",outcome="counted"}', values: 500x120 }
      - { series: 'balancer_records_total{instance="a",outcome="dead"}', values: 0x120 }
      - { series: 'balancer_store_free_bytes{instance="a"}', values: 9000000000x120 }
    promql_expr_test:
      - { expr: "count_over_time(ALERTS[3h])", eval_time: 2h, exp_samples: [] }

  - name: one restart, a long restore, a shrinking backlog and a short open transaction
    interval: 1m
    input_series:
      - { series: 'up{job="balancer",instance="a"}', values: 1x9 0 1x50 }
      - { series: 'process_start_time_seconds{job="balancer",instance="a"}', values: 100x9 _ 700x50 }
      - { series: 'balancer_ready{instance="a"}', values: 1x9 _ 0x19 1x30 }
      - { series: 'balancer_tasks{instance="a",state="restoring"}', values: 0x9 _ 6x19 0x30 }
      - { series: 'balancer_restore_remaining_records{instance="a"}', values: 0x9 _ 20000000-1000000x19 0x30 }
      - { series: 'balancer_lag_records{topic="in",partition="0"}', values: 0x9 stale _x19 3000000-100000x30 }
      - { series: 'balancer_partition_blocked{topic="in",partition="0"}', values: 0x40 1 0x20 }
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS{alertstate="firing"}[2h])', eval_time: 1h, exp_samples: [] }

  - name: down
    interval: 1m
    input_series:
      - { series: 'up{job="balancer",instance="a"}', values: 1x4 0x10 }
      - { series: 'up{job="balancer",instance="b"}', values: 1x15 }
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples: [{ labels: '{alertname="BalancerDown"}', value: 1 }]

  - name: gone from service discovery
    interval: 1m
    input_series:
      - { series: 'up{job="balancer",instance="a"}', values: 1x4 stale }
    promql_expr_test:
      - { expr: *firing, eval_time: 8m, exp_samples: [{ labels: '{alertname="BalancerDown"}', value: 1 }] }

  - name: cut off from Kafka
    interval: 1m
    input_series:
      - *up
      - { series: 'balancer_ready{instance="a"}', values: 0x10 }
      - { series: 'balancer_tasks{instance="a",state="restoring"}', values: 0x10 }
    promql_expr_test:
      - { expr: *firing, eval_time: 6m, exp_samples: [{ labels: '{alertname="BalancerNotReady"}', value: 1 }] }

  - name: a corrupt partition
    interval: 1m
    input_series:
      - *up
      - { series: 'balancer_ready{instance="a"}', values: 0x10 }
      - { series: 'balancer_stalled_tasks{instance="a"}', values: 1x10 }
    promql_expr_test:
      - { expr: *firing, eval_time: 8m, exp_samples: [{ labels: '{alertname="BalancerTaskStalled"}', value: 1 }] }

  - name: halts after each restart
    interval: 1m
    input_series:
      - *up
      - { series: 'process_start_time_seconds{job="balancer",instance="a"}', values: 100x4 300+60x5 }
    promql_expr_test:
      - { expr: *firing, eval_time: 8m, exp_samples: [{ labels: '{alertname="BalancerHalted"}', value: 1 }] }

  - name: growing lag
    interval: 1m
    input_series:
      - *up
      - { series: 'balancer_lag_records{topic="in",partition="2"}', values: 0+600x20 }
    promql_expr_test:
      - { expr: *firing, eval_time: 15m, exp_samples: [{ labels: '{alertname="BalancerLagGrowing"}', value: 1 }] }
    alert_rule_test:
      - alertname: BalancerLagGrowing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, topic: in, partition: "2" }
            exp_annotations:
              summary: The lag on in partition 2 keeps growing.
              runbook_url: docs/operations.md#lag-is-growing

  - name: a blocked partition
    interval: 1m
    input_series:
      - *up
      - { series: 'balancer_partition_blocked{topic="in",partition="2"}', values: 0 1x10 }
    promql_expr_test:
      - { expr: *firing, eval_time: 4m, exp_samples: [{ labels: '{alertname="BalancerPartitionBlocked"}', value: 1 }] }

  - name: a stalled restore beside a busy standby
    interval: 1m
    input_series:
      - *up
      - { series: 'balancer_ready{instance="a"}', values: 0x10 }
      - { series: 'balancer_tasks{instance="a",state="restoring"}', values: 1x10 }
      - { series: 'balancer_restore_remaining_records{instance="a"}', values: 5000 5400 5100 5000 5300 5200 5000 5100 5000 }
    promql_expr_test:
      - { expr: *firing, eval_time: 8m, exp_samples: [{ labels: '{alertname="BalancerRestoreStalled"}', value: 1 }] }

  - name: one dead letter, and one before the first scrape
    interval: 1m
    input_series:
      - *up
      - { series: 'balancer_records_total{instance="a",outcome="dead"}', values: 0x19 1x40 }
      - { series: 'balancer_records_total{instance="b",outcome="dead"}', values: _x20 1x40 }
    promql_expr_test:
      - { expr: *firing, eval_time: 22m, exp_samples: [{ labels: '{alertname="BalancerDeadLetters"}', value: 2 }] }
      - { expr: *firing, eval_time: 40m, exp_samples: [] }

  - name: one transfer is stuck, and others are slow for a while
    interval: 1m
    input_series:
      - *up
      - { series: 'balancer_transfers_in_transit_age_seconds{instance="a"}', values: 0+60x10 }
      - { series: 'balancer_transfers_in_transit_age_seconds{instance="b"}', values: 0 0 30 90 1 0 0 }
    promql_expr_test:
      - { expr: *firing, eval_time: 4m, exp_samples: [{ labels: '{alertname="BalancerTransferStuck"}', value: 1 }] }

  - name: one disk is filling, and one is nearly full
    interval: 1m
    input_series:
      - *up
      - { series: 'balancer_store_free_bytes{instance="a"}', values: 9000000000-50000000x30 }
      - { series: 'balancer_store_free_bytes{instance="b"}', values: 500000000x30 }
      - { series: 'balancer_store_free_bytes{instance="slow"}', values: 9000000000-1000000x30 }
    promql_expr_test:
      - { expr: *firing, eval_time: 20m, exp_samples: [{ labels: '{alertname="BalancerStateDiskFilling"}', value: 2 }] }
