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
        expr: keepsight_store_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot reach its store, so its sessions would not survive a crash."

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
          summary: "{{ $labels.instance }} is at its session limit and turns cameras away."
