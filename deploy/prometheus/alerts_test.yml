# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: the last ingress loses the broker
    interval: 1m
    input_series:
      - series: 'weir_queue_stats_up{instance="a"}'
        values: 0x20
      - series: 'weir_queue_stats_up{instance="b"}'
        values: 1x9 0x10
    alert_rule_test:
      - {alertname: WeirUnavailable, eval_time: 9m}
      - alertname: WeirUnavailable
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No ingress can read the queues. Check the ingresses and the broker."}

  - name: a worker stays down
    interval: 1m
    input_series:
      - series: 'up{job="weir-worker", instance="a"}'
        values: 1 0x20
      - series: 'up{job="other", instance="b"}'
        values: 0x20
    alert_rule_test:
      - {alertname: WeirProcessDown, eval_time: 3m}
      - alertname: WeirProcessDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, job: weir-worker, instance: a}
            exp_annotations: {summary: "a cannot be scraped."}

  - name: a failover is short, and a full disk is not
    interval: 1m
    input_series:
      - series: 'weir_jobs_refused_total{queue="sms", reason="unavailable"}'
        values: 0 50x20
      - series: 'weir_jobs_refused_total{queue="sms", reason="storage_full"}'
        values: 0x9 0+9x10
    alert_rule_test:
      - {alertname: WeirCannotStore, eval_time: 4m}
      - alertname: WeirCannotStore
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, reason: storage_full}
            exp_annotations: {summary: "Producers get 503 (storage_full). Check the broker and its disks."}

  - name: two ingresses report one full queue
    interval: 1m
    input_series:
      - series: 'weir_queue_refused_total{queue="sms", reason="capacity", instance="a"}'
        values: 0+9x20
      - series: 'weir_queue_refused_total{queue="sms", reason="capacity", instance="b"}'
        values: 0+9x20
      - series: 'weir_queue_refused_total{queue="mail", reason="sample"}'
        values: 0+9x20
    alert_rule_test:
      - {alertname: WeirQueueFull, eval_time: 3m}
      - alertname: WeirQueueFull
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, queue: sms}
            exp_annotations: {summary: "Queue sms is full, and producers get 429."}

  - name: nobody works a queue
    interval: 1m
    input_series:
      - series: 'weir_queue_limited_by{queue="sms", limit="no_workers"}'
        values: 1x5 stale
      - series: 'weir_queue_limited_by{queue="mail", limit="rate"}'
        values: 1x20
    alert_rule_test:
      - {alertname: WeirNoWorkers, eval_time: 1m}
      - {alertname: WeirNoWorkers, eval_time: 7m}
      - alertname: WeirNoWorkers
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, queue: sms}
            exp_annotations: {summary: "Jobs wait in queue sms, and no worker takes them."}

  - name: an outage lasts
    interval: 1m
    input_series:
      - series: 'weir_queue_limited_by{queue="sms", limit="outage"}'
        values: 1x20
    alert_rule_test:
      - {alertname: WeirReceiverDown, eval_time: 4m}
      - alertname: WeirReceiverDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, queue: sms}
            exp_annotations: {summary: "The receiver of queue sms is down. Its jobs are held."}

  - name: much throttling, and little
    interval: 1m
    input_series:
      - series: 'weir_queue_outcomes_total{queue="sms", outcome="throttled"}'
        values: 0+20x30
      - series: 'weir_queue_started_total{queue="sms"}'
        values: 0+100x30
      - series: 'weir_queue_outcomes_total{queue="mail", outcome="throttled"}'
        values: 0+5x30
      - series: 'weir_queue_started_total{queue="mail"}'
        values: 0+100x30
    alert_rule_test:
      - {alertname: WeirThrottled, eval_time: 10m}
      - alertname: WeirThrottled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, queue: sms}
            exp_annotations: {summary: "The receiver throttles over 10% of queue sms. Lower the rate, or set adaptive."}

  - name: new deaths, and old ones
    interval: 1m
    input_series:
      - series: 'weir_queue_dead{queue="sms"}'
        values: 5x9 6x30
    alert_rule_test:
      - {alertname: WeirJobsDying, eval_time: 9m}
      - {alertname: WeirJobsDying, eval_time: 30m}
      - alertname: WeirJobsDying
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, queue: sms}
            exp_annotations: {summary: "Jobs died in queue sms. See `weir dead sms`."}

  - name: a long wait, unless paused
    interval: 1m
    input_series:
      - series: 'weir_queue_oldest_seconds{queue="sms"}'
        values: 3000+60x30
      - series: 'weir_queue_paused{queue="sms"}'
        values: 0x30
      - series: 'weir_queue_oldest_seconds{queue="mail"}'
        values: 9000x30
      - series: 'weir_queue_paused{queue="mail"}'
        values: 1x30
    alert_rule_test:
      - {alertname: WeirLongWait, eval_time: 10m}
      - alertname: WeirLongWait
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, queue: sms}
            exp_annotations: {summary: "A job has waited over an hour in queue sms."}

  - name: a forgotten pause
    interval: 1m
    input_series:
      - series: 'weir_queue_paused{queue="sms"}'
        values: 1x70
      - series: 'weir_queue_paused{queue="mail"}'
        values: 0x70
    alert_rule_test:
      - {alertname: WeirLeftPaused, eval_time: 59m}
      - alertname: WeirLeftPaused
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: warning, queue: sms}
            exp_annotations: {summary: "Queue sms has been paused for an hour."}
