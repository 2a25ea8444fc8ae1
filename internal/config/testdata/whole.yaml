# Every kind of setting, as people write them.
x-patient: &patient
  rate: 10/s
  retry: {attempts: 5, backoff: 2s}

budgets:
  provider: {rate: 200/s, quotas: [50000/24h]}

queues:
  sms:
    rate: 100/s
    capacity: 20_000
    max_bytes: 64MiB
    budget: provider
    group: texts
    per_key: {rate: 1/s, overrides: {007: {rate: 2.5/s}, Zoë: {concurrency: 2}}}
    admit:
      - {algorithm: token_bucket, rate: 1000/s, burst: 5000, max_wait: 100ms}
      - {algorithm: sample, percent: 12.5}
    target:
      url: "http://127.0.0.1:9000/send?key=${SMS_KEY}"
      timeout: 10s
      secret: ${SIGNING_SECRET}
      headers: {X-Version: 2.10}
      throttle_on: [{status: 400, body: Throttling}]
      dead_on: [410]
      hold: budget
  resize:
    <<: *patient
    rate: 5/s
    feeds: upload
    target:
      exec: [echo, 007, true, ~, "$${WEIR_KEY}"]
  upload: *patient

tokens:
  - {name: shop, secret: "${SHOP_TOKEN}", scopes: [submit], queues: [sms]}
