groups:
  - name: keepsight
    rules:
      - alert: KeepsightDown
        expr: up{job="keepsight"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: KeepsightNotReady
        expr: keepsight_workers_ready == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has no worker ready. Read its log."

      - alert: KeepsightStoreDown
        expr: 1 - avg_over_time(keepsight_store_up[2m]) > 0.5
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot write to its store, which is down or full, so its sessions may not survive a crash."

      - alert: KeepsightWorkerRestarted
        expr: increase(keepsight_worker_restarts_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "A worker of {{ $labels.instance }} died. Read the log, and check the memory limit."

      - alert: KeepsightWorkerSaturated
        expr: rate(keepsight_worker_busy_seconds_total[5m]) > 0.85
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Worker {{ $labels.worker }} of {{ $labels.instance }} is nearly full. Add cores or replicas."

      - alert: KeepsightSlowFrames
        expr: histogram_quantile(0.99, rate(keepsight_frame_latency_seconds_bucket[5m])) > 0.25
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Over 1% of frames on {{ $labels.instance }} take more than 250 ms."

      - alert: KeepsightFramesNotTracked
        expr: >-
          rate(keepsight_frames_total{outcome=~"skipped|failed|awaiting_keyframe"}[5m])
          / ignoring (outcome) group_left sum without (outcome) (rate(keepsight_frames_total[5m]))
          > 0.05
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Over 5% of frames on {{ $labels.instance }} end as {{ $labels.outcome }}."

      - alert: KeepsightSessionsRefused
        expr: increase(keepsight_session_opens_total{outcome="exhausted"}[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is at a limit and turns cameras away."

      - alert: KeepsightMemoryShort
        expr: >-
          (keepsight_worker_memory_used_bytes - keepsight_worker_memory_history_bytes)
          / keepsight_worker_memory_budget_bytes > 0.75
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Worker {{ $labels.worker }} of {{ $labels.instance }} is close to refusing work for lack of memory."

      - alert: KeepsightHistoryTrimmed
        expr: rate(keepsight_history_trims_total[5m]) > 0
        for: 5m
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.instance }} is at its memory budget, so late commands reach less far back."

      - alert: KeepsightMemoryRefusals
        expr: increase(keepsight_memory_refusals_total[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refuses frames or targets for lack of memory."

      # Servers that share a store all count the same sessions.
      - alert: KeepsightCameraStalled
        expr: max by (job) (keepsight_sessions_stalled) > 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} sessions get no frames. `keepsight sessions --stalled` lists them."

      - alert: KeepsightEventsDropped
        expr: increase(keepsight_events_dropped_total[10m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has lost events, because its store was down or full for too long."
