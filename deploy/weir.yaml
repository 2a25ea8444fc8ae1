queues:
  sms:
    rate: 100/s
    target: {url: "http://receiver:9000/send"}

tokens:
  - {name: operator, secret: "${ADMIN_TOKEN}", scopes: [admin]}
  - {name: prometheus, secret: "${METRICS_TOKEN}", scopes: [read]}
