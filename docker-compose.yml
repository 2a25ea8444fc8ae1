# A whole cluster on one machine. docs/operations.md explains it.
#
#   docker compose up --wait
#   WEIR_TOKEN=local-admin weir submit sms --data hello
name: weir

x-health: &health
  interval: 5s
  timeout: 3s
  retries: 3
  start_period: 1m

x-nats: &nats
  image: nats:2.15.4-alpine
  restart: unless-stopped
  configs:
    - {source: nats, target: /etc/nats/nats.conf}
  healthcheck:
    <<: *health
    test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:8222/healthz"]

# Each service builds the same image, so all but the first build come from the cache.
x-program: &program
  build: .
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-weir: &weir
  <<: *program
  environment:
    WEIR_CONFIG: /etc/weir/weir.yaml
    WEIR_LISTEN: 0.0.0.0:8080
    WEIR_NATS: nats://nats-1:4222,nats://nats-2:4222,nats://nats-3:4222
    WEIR_LOG_FORMAT: json
    ADMIN_TOKEN: ${WEIR_TOKEN:-local-admin}
    METRICS_TOKEN: ${METRICS_TOKEN:-local-metrics}
  configs:
    - {source: weir, target: /etc/weir/weir.yaml}
  # Longer than the 25 s in which running jobs may finish.
  stop_grace_period: 35s
  healthcheck:
    <<: *health
    test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:8080/readyz"]

services:
  nats-1:
    <<: *nats
    command: [nats-server, --config, /etc/nats/nats.conf, --name, nats-1, --store_dir, /data]
    volumes: ["nats-1:/data"]
  nats-2:
    <<: *nats
    command: [nats-server, --config, /etc/nats/nats.conf, --name, nats-2, --store_dir, /data]
    volumes: ["nats-2:/data"]
  nats-3:
    <<: *nats
    command: [nats-server, --config, /etc/nats/nats.conf, --name, nats-3, --store_dir, /data]
    volumes: ["nats-3:/data"]

  ingress-1:
    <<: *weir
    command: [ingress, --nats-monitor, "http://nats-1:8222"]
    ports: ["127.0.0.1:8080:8080"]
  ingress-2:
    <<: *weir
    command: [ingress, --nats-monitor, "http://nats-2:8222"]
    ports: ["127.0.0.1:8081:8080"]

  worker:
    <<: *weir
    command: [worker, --nats-monitor, "http://nats-3:8222"]
    deploy: {replicas: 2}

  receiver:
    <<: *program
    command: [loadtest, receive, --listen, "0.0.0.0:9000"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:9000/healthz"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    configs:
      - {source: prometheus, target: /etc/prometheus/prometheus.yml}
      - {source: alerts, target: /etc/prometheus/alerts.yml}
      - {source: metrics-token, target: /etc/prometheus/metrics-token}
    volumes: ["prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:9090/-/ready"]

configs:
  nats: {file: ./deploy/nats.conf}
  weir: {file: ./deploy/weir.yaml}
  prometheus: {file: ./deploy/prometheus/prometheus.yml}
  alerts: {file: ./deploy/prometheus/alerts.yml}
  metrics-token: {content: "${METRICS_TOKEN:-local-metrics}"}

volumes:
  nats-1: {}
  nats-2: {}
  nats-3: {}
  prometheus: {}
