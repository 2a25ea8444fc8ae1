queues:
  # With no target, jobs wait until a server pulls them.
  invoices:
    rate: 20/s
    retry: {attempts: 5}
