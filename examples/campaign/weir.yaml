budgets:
  gateway: {rate: 100/s}

queues:
  campaign:
    rate: unlimited # the budget sets the pace
    budget: gateway
    capacity: 5000
    target: {url: "${GATEWAY:-http://127.0.0.1:9000/send}"}

  # Codes have a queue of their own, so that a full campaign never turns one away.
  codes:
    rate: unlimited
    budget: gateway
    target: {url: "${GATEWAY:-http://127.0.0.1:9000/send}"}
