# The balance job on one Apache Kafka broker, with Prometheus and Grafana. See docs/deploy.md.
#
#   docker compose up demo    print the committed balances
#   docker compose up         everything, with the dashboard at http://localhost:3000
#   docker compose down -v    stop, and delete the data
name: bankbalance

x-program: &program
  build:
    context: .
    dockerfile: deploy/Dockerfile
  restart: on-failure
  stop_grace_period: 30s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-checks: &checks
  interval: 5s
  timeout: 10s
  retries: 12
  start_period: 2m

services:
  kafka:
    # Not 4.4.0, which as a lone broker can lose transaction markers when it restarts.
    image: apache/kafka:${KAFKA_VERSION:-4.1.2}
    # Any KAFKA_ variable discards the image's own configuration, so this is a whole one.
    environment:
      CLUSTER_ID: YmFuay1iYWxhbmNlLWRldg
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INTERNAL://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 4
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS: 4
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    restart: on-failure
    stop_grace_period: 30s
    healthcheck:
      <<: *checks
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 10s # each check starts a JVM

  producer:
    <<: *program
    command: [producer]
    environment:
      PRODUCER_BOOTSTRAP_SERVER: kafka:19092
      PRODUCER_LISTEN: 0.0.0.0:8081
    depends_on:
      kafka: { condition: service_healthy }
    healthcheck:
      <<: *checks
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:8081/healthz"]

  balancer:
    <<: *program
    command: [balancer]
    # A new state folder derives the instance's id from the host's name.
    hostname: balancer
    environment:
      BALANCER_BOOTSTRAP_SERVER: kafka:19092
      BALANCER_ADVERTISE: balancer:8080
      # From your shell or .env. Without it, only metrics and health are served.
      BALANCER_API_TOKEN: ${BALANCER_API_TOKEN:-}
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["state:/var/lib/balancer"]
    depends_on:
      kafka: { condition: service_healthy }
    healthcheck:
      <<: *checks
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:8080/readyz"]

  demo:
    <<: *program
    command: [balancer, tail, --print-key]
    environment:
      BALANCER_BOOTSTRAP_SERVER: kafka:19092
    depends_on:
      producer: { condition: service_healthy }
      balancer: { condition: service_healthy }
      prometheus: { condition: service_started }

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    restart: on-failure
    healthcheck:
      <<: *checks
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    image: grafana/grafana:12.0.2
    # Anyone on this machine may look; no one can log in with Grafana's default password.
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/balancer.json
      GF_LOG_LEVEL: warn
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    restart: on-failure
    depends_on:
      prometheus: { condition: service_started }
    healthcheck:
      <<: *checks
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:3000/api/health"]

volumes:
  kafka:
  state:
  prometheus:
