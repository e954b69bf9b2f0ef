# toolwear on a cluster: `make cluster DATA=folder`. See docs/deployment.md.
name: toolwear

x-service: &service
  restart: unless-stopped
  security_opt: [no-new-privileges:true]
  logging:
    driver: local

x-health: &health
  interval: 15s
  timeout: 20s
  retries: 4
  start_period: 120s

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: toolwear
  AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD:?run `make env DATA=folder` first}

x-s3-client: &s3-client
  <<: *s3-keys
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_DEFAULT_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"

x-image: &image
  <<: *service
  build: .
  init: true

x-data: &data
  type: bind
  source: ${TOOLWEAR_DATA:?run `make env DATA=folder` first}
  target: /data
  read_only: true
  bind:
    create_host_path: false

x-node: &node
  <<: *image
  environment:
    <<: *s3-client
    TOOLWEAR_DATABASE_URL: postgresql+psycopg2://toolwear:${POSTGRES_PASSWORD:?run `make env DATA=folder` first}@postgres/dagster
    TOOLWEAR_BROKER_URL: redis://:${REDIS_PASSWORD:?run `make env DATA=folder` first}@redis/0
    TOOLWEAR_BUCKET_URL: s3://toolwear
    TOOLWEAR_MLFLOW_URL: http://mlflow:5000
    TOOLWEAR_MLFLOW_UI: ${TOOLWEAR_MLFLOW_UI:-http://127.0.0.1:${MLFLOW_PORT:-5000}}
    TOOLWEAR_REPORTS_URL: ${TOOLWEAR_REPORTS_URL:-http://127.0.0.1:${REPORTS_PORT:-3001}}
    TOOLWEAR_RETRAIN_CRON: ${TOOLWEAR_RETRAIN_CRON:-0 2 * * *}
    TOOLWEAR_PRUNE_CRON: ${TOOLWEAR_PRUNE_CRON:-0 1 * * *}
    TOOLWEAR_WEBHOOK_URL: ${TOOLWEAR_WEBHOOK_URL:-}
    DAGSTER_HOME: /state/cluster/dagster
  volumes:
    - *data
    - ./toolwear_assets/cluster/dagster.yaml:/state/cluster/dagster/dagster.yaml:ro
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
    s3: {condition: service_healthy}
    mlflow: {condition: service_healthy}

x-worker: &worker
  <<: *node
  healthcheck:
    <<: *health
    test: [CMD-SHELL, find /state/alive -mmin -1 | grep -q .]

services:
  postgres:
    <<: *service
    image: postgres:18
    user: postgres
    command: [postgres, -c, listen_addresses=0.0.0.0, -c, max_connections=300]
    environment:
      POSTGRES_USER: toolwear
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run `make env DATA=folder` first}
    volumes:
      - postgres:/var/lib/postgresql
      - ./deploy/databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    shm_size: 256mb
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, --host, postgres, --username, toolwear, --dbname, dagster]

  redis:
    <<: *service
    image: redis:8
    user: redis
    working_dir: /data
    command:
      - redis-server
      - --bind
      - 0.0.0.0
      - --appendonly
      - "yes"
      - --requirepass
      - ${REDIS_PASSWORD:?run `make env DATA=folder` first}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run `make env DATA=folder` first}
    volumes: [redis:/data]
    healthcheck:
      <<: *health
      test: [CMD-SHELL, redis-cli -h redis ping | grep -q PONG]

  s3:
    <<: *service
    # Its entry point runs `weed` as the user `seaweed`. Its master, volume and filer ask for no keys: loopback.
    image: chrislusf/seaweedfs:4.18
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
      - -volume.max=0
      - -volume.preStopSeconds=0
      - -master.volumeSizeLimitMB=1024
      - -master.volumePreallocate=false
      - -master.telemetry=false
    environment: *s3-keys
    stop_grace_period: 1m
    volumes: [s3:/data]
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, http://s3:8333/healthz]

  mlflow:
    <<: *image
    command:
      - toolwear
      - cluster
      - mlflow
      - --host=0.0.0.0
      - --workers=2
      - --artifacts-destination=s3://toolwear/mlflow
      - --allowed-hosts=mlflow:5000,localhost:*,127.0.0.1:*${MLFLOW_PUBLIC_HOST:+,${MLFLOW_PUBLIC_HOST}}
      - --cors-allowed-origins=http://localhost:${MLFLOW_PORT:-5000}${MLFLOW_PUBLIC_HOST:+,https://${MLFLOW_PUBLIC_HOST}}
    environment:
      <<: *s3-client
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://toolwear:${POSTGRES_PASSWORD:?run `make env DATA=folder` first}@postgres/mlflow
      MLFLOW_DISABLE_TELEMETRY: "true"
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:${MLFLOW_PORT:-5000}:5000"]
    depends_on:
      postgres: {condition: service_healthy}
      s3: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://mlflow:5000/health')"]

  code:
    <<: *node
    command: [toolwear, cluster, code, /data, --host, 0.0.0.0]
    healthcheck:
      <<: *health
      interval: 30s
      test: [CMD, dagster, api, grpc-health-check, --host, code, --port, "4000"]

  webserver:
    <<: *node
    command: [toolwear, cluster, webserver, --code, "code:4000", --host, 0.0.0.0]
    depends_on:
      code: {condition: service_healthy}
    ports: ["127.0.0.1:${DAGSTER_PORT:-3000}:3000"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://webserver:3000/server_info')"]

  reports:
    <<: *node
    command: [toolwear, cluster, reports, --host, 0.0.0.0]
    volumes: []
    depends_on:
      postgres: {condition: service_healthy}
      s3: {condition: service_healthy}
    ports: ["127.0.0.1:${REPORTS_PORT:-3001}:3001"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://reports:3001/fleet.json')"]

  daemon:
    <<: *node
    command: [toolwear, cluster, daemon, --code, "code:4000"]
    depends_on:
      code: {condition: service_healthy}
    healthcheck:
      <<: *health
      interval: 60s
      test: [CMD, dagster-daemon, liveness-check]

  worker:
    <<: *worker
    command: [toolwear, cluster, worker, --queue, cpu]
    deploy:
      replicas: ${WORKERS:-2}

  # One of these two serves the gpu queue. COMPOSE_PROFILES in .env says which.
  cpu-trainer:
    <<: *worker
    profiles: [cpu]
    command: [toolwear, cluster, worker, --queue, gpu]

  gpu-trainer:
    <<: *worker
    profiles: [gpu]
    command: [toolwear, cluster, worker, --queue, gpu, --require-gpu]
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}

volumes:
  postgres:
  redis:
  s3:
