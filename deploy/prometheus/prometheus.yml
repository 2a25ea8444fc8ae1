global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: weir-ingress
    authorization: {credentials_file: metrics-token}
    static_configs:
      - targets: ["ingress-1:8080", "ingress-2:8080"]

  # The service's name has an address for each replica.
  - job_name: weir-worker
    authorization: {credentials_file: metrics-token}
    dns_sd_configs:
      - {names: [worker], type: A, port: 8080}
