# For `promtool test rules`: each alert fires on the broken server and not on the well one.
rule_files: [../../deploy/prometheus/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="keepsight",instance="well"}', values: 1x15 }
      - { series: 'up{job="keepsight",instance="broken"}', values: 0x15 }
      - { series: 'keepsight_workers_ready{instance="well"}', values: 2x15 }
      - { series: 'keepsight_workers_ready{instance="broken"}', values: 0x15 }
      - { series: 'keepsight_store_up{instance="well"}', values: 1x15 }
      - { series: 'keepsight_store_up{instance="broken"}', values: 0x15 }
      - { series: 'keepsight_worker_restarts_total{instance="well"}', values: 3x15 }
      - { series: 'keepsight_worker_restarts_total{instance="broken"}', values: 0x9 1x5 }
      - { series: 'keepsight_worker_busy_seconds_total{instance="well"}', values: 0+42x15 }
      - { series: 'keepsight_worker_busy_seconds_total{instance="broken"}', values: 0+57x15 }
      - { series: 'keepsight_frame_latency_seconds_bucket{instance="well",le="0.25"}', values: 0+999x15 }
      - { series: 'keepsight_frame_latency_seconds_bucket{instance="well",le="+Inf"}', values: 0+1000x15 }
      - { series: 'keepsight_frame_latency_seconds_bucket{instance="broken",le="0.25"}', values: 0+900x15 }
      - { series: 'keepsight_frame_latency_seconds_bucket{instance="broken",le="1"}', values: 0+1000x15 }
      - { series: 'keepsight_frame_latency_seconds_bucket{instance="broken",le="+Inf"}', values: 0+1000x15 }
      - { series: 'keepsight_frames_total{instance="well",outcome="tracked"}', values: 0+990x15 }
      - { series: 'keepsight_frames_total{instance="well",outcome="skipped"}', values: 0+10x15 }
      - { series: 'keepsight_frames_total{instance="broken",outcome="tracked"}', values: 0+900x15 }
      - { series: 'keepsight_frames_total{instance="broken",outcome="skipped"}', values: 0+100x15 }
      - { series: 'keepsight_session_opens_total{instance="well",outcome="created"}', values: 0+1x15 }
      - { series: 'keepsight_session_opens_total{instance="broken",outcome="exhausted"}', values: 0+1x15 }
      - { series: 'keepsight_worker_memory_budget_bytes{instance="well"}', values: 100x15 }
      - { series: 'keepsight_worker_memory_budget_bytes{instance="broken"}', values: 100x15 }
      - { series: 'keepsight_worker_memory_used_bytes{instance="well"}', values: 95x15 }
      - { series: 'keepsight_worker_memory_used_bytes{instance="broken"}', values: 95x15 }
      - { series: 'keepsight_worker_memory_history_bytes{instance="well"}', values: 60x15 }
      - { series: 'keepsight_worker_memory_history_bytes{instance="broken"}', values: 10x15 }
      - { series: 'keepsight_history_trims_total{instance="well"}', values: 4x15 }
      - { series: 'keepsight_history_trims_total{instance="broken"}', values: 0+9x15 }
      - { series: 'keepsight_memory_refusals_total{instance="well"}', values: 2x15 }
      - { series: 'keepsight_memory_refusals_total{instance="broken"}', values: 0+1x15 }
      - { series: 'keepsight_events_dropped_total{instance="well"}', values: 2x15 }
      - { series: 'keepsight_events_dropped_total{instance="broken"}', values: 0+1x15 }
      - { series: 'keepsight_sessions_stalled{job="well",instance="a"}', values: 0x15 }
      - { series: 'keepsight_sessions_stalled{job="broken",instance="a"}', values: 3x15 }
      - { series: 'keepsight_sessions_stalled{job="broken",instance="b"}', values: 3x15 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing",instance!=""})
        eval_time: 14m
        exp_samples: [{ labels: '{instance="broken"}', value: 12 }]
      - expr: count by (job) (ALERTS{alertstate="firing",alertname="KeepsightCameraStalled"})
        eval_time: 14m
        exp_samples: [{ labels: '{job="broken"}', value: 1 }]
