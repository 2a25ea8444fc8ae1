# Every ingress reports the weir_queue_ series for the whole fleet, so these
# rules take their max. The weir_jobs_ series are each process's own, and are summed.
groups:
  - name: weir
    rules:
      - alert: WeirUnavailable
        expr: absent(weir_queue_stats_up == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No ingress can read the queues. Check the ingresses and the broker.

      - alert: WeirProcessDown
        expr: up{job=~"weir-.+"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      - alert: WeirCannotStore
        expr: sum by (reason) (rate(weir_jobs_refused_total{reason=~"storage_full|unavailable"}[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Producers get 503 ({{ $labels.reason }}). Check the broker and its disks.

      - alert: WeirQueueFull
        expr: max by (queue) (rate(weir_queue_refused_total{reason=~"capacity|max_bytes"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Queue {{ $labels.queue }} is full, and producers get 429.

      - alert: WeirNoWorkers
        expr: max by (queue) (weir_queue_limited_by{limit="no_workers"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Jobs wait in queue {{ $labels.queue }}, and no worker takes them.

      - alert: WeirReceiverDown
        expr: max by (queue) (weir_queue_limited_by{limit="outage"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The receiver of queue {{ $labels.queue }} is down. Its jobs are held.

      - alert: WeirThrottled
        expr: |
          max by (queue) (rate(weir_queue_outcomes_total{outcome="throttled"}[5m]))
            / max by (queue) (rate(weir_queue_started_total[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The receiver throttles over 10% of queue {{ $labels.queue }}. Lower the rate, or set adaptive.

      - alert: WeirJobsDying
        expr: max by (queue) (delta(weir_queue_dead[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Jobs died in queue {{ $labels.queue }}. See `weir dead {{ $labels.queue }}`.

      # Waiting is what a queue is for: set the threshold to what your users can bear.
      - alert: WeirLongWait
        expr: max by (queue) (weir_queue_oldest_seconds) > 3600 unless max by (queue) (weir_queue_paused) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A job has waited over an hour in queue {{ $labels.queue }}.

      - alert: WeirLeftPaused
        expr: max by (queue) (weir_queue_paused) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Queue {{ $labels.queue }} has been paused for an hour.
