# PostgreSQL, the service and one GPU worker. docs/deployment.md has the first start and every setting.

x-unprivileged: &unprivileged
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service-image: &service-image
  context: .
  dockerfile: docker/service.Dockerfile

x-password: &password "${FP8MATRIX_DATABASE_PASSWORD:?choose one, and put it in .env}"

x-database: &database
  FP8MATRIX_DATABASE_URL: postgresql://fp8matrix@postgres:5432/fp8matrix
  # Apart from the URL, in which some characters would need escaping.
  PGPASSWORD: *password

services:
  postgres:
    <<: *unprivileged
    image: postgres:17-bookworm
    user: postgres
    restart: unless-stopped
    environment:
      POSTGRES_USER: fp8matrix
      POSTGRES_DB: fp8matrix
      POSTGRES_PASSWORD: *password
    healthcheck:
      # Over TCP, since the server that sets a new database up listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --port=5432, --username=fp8matrix]
      interval: 5s
      start_period: 60s
    shm_size: 256mb
    volumes: ["database:/var/lib/postgresql/data"]
    networks: [database]

  migrate:
    <<: *unprivileged
    build: *service-image
    command: [fp8matrix, migrate]
    environment: *database
    depends_on:
      postgres: {condition: service_healthy}
    networks: [database]

  service:
    <<: *unprivileged
    build: *service-image
    command: [fp8matrix, serve, --host=0.0.0.0, --port=8000]
    restart: unless-stopped
    environment:
      <<: *database
      FP8MATRIX_LOG_FORMAT: ${FP8MATRIX_LOG_FORMAT:-json}
      FP8MATRIX_PUBLIC_URL: ${FP8MATRIX_PUBLIC_URL:-http://127.0.0.1:8000}
      FP8MATRIX_RETENTION_DAYS: ${FP8MATRIX_RETENTION_DAYS:-}
      FORWARDED_ALLOW_IPS: ${FORWARDED_ALLOW_IPS:-127.0.0.1}
    depends_on:
      migrate: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, python, /opt/health.py, "http://127.0.0.1:8000"]
      interval: 10s
      start_period: 60s
    ports: ["${FP8MATRIX_BIND:-127.0.0.1}:${FP8MATRIX_PORT:-8000}:8000"]
    volumes: ["service-data:/var/lib/fp8matrix"]
    networks: [database, workers, outside]

  # Makes the worker's token once. One that is revoked stays so, until its file is removed.
  worker-token:
    <<: *unprivileged
    build: *service-image
    command:
      - sh
      - -c
      - |
        test -s /run/fp8matrix/token && exit
        umask 077
        fp8matrix token revoke compose-worker 2> /dev/null
        fp8matrix token create compose-worker --scope worker > /run/fp8matrix/token
    environment: *database
    depends_on:
      migrate: {condition: service_completed_successfully}
    volumes: ["worker-token:/run/fp8matrix"]
    networks: [database]

  # It runs other people's code, so it has no password, and its one network leads only to the service.
  worker:
    <<: *unprivileged
    build:
      context: .
      dockerfile: docker/worker.Dockerfile
      args:
        EXTRAS: ${FP8MATRIX_WORKER_EXTRAS:-cuda13}
    command: [fp8matrix, worker, --name=compose, --token-file=/run/fp8matrix/token]
    restart: unless-stopped
    environment:
      FP8MATRIX_SERVER: http://service:8000
      FP8MATRIX_ALLOW_HTTP: "1"
      FP8MATRIX_LOG_FORMAT: ${FP8MATRIX_LOG_FORMAT:-json}
    depends_on:
      service: {condition: service_healthy}
      worker-token: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, python, /opt/health.py, "http://service:8000", compose]
      interval: 30s
      start_period: 5m # It checks its GPUs before it joins.
    pids_limit: 20000 # A hard bound behind the worker's own count. It includes threads.
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}
    volumes: ["worker-token:/run/fp8matrix:ro", "worker-data:/var/lib/fp8matrix"]
    networks: [workers]

networks:
  database: {internal: true}
  workers: {internal: true}
  outside: {}

volumes:
  database: {}
  service-data: {}
  worker-data: {}
  worker-token: {}
