# A team's collector and its database. docs/team.md has the commands, and the variables that .env may set.
name: asz

x-build: &build
  context: .
  dockerfile: deploy/Dockerfile
  args: [PYTHON_IMAGE, PIP_INDEX_URL, EXTRAS]
  secrets: [pip_cert]

services:
  collector:
    build: {<<: *build, target: collector}
    command: [asz, serve]
    env_file: [{path: .env, required: false}]
    environment:
      ASZ_STORE: postgresql://asz@database/asz
      PGPASSWORD: ${DATABASE_PASSWORD:?set DATABASE_PASSWORD in .env}
      ASZ_HTTP: 0.0.0.0:8787
      ASZ_GRPC: 0.0.0.0:4317
      ASZ_OTLP_HTTP: 0.0.0.0:4318
      ASZ_ALLOWED_HOSTS: "[${PUBLIC_HOST:-localhost}, collector]"
      ASZ_TLS_CERT:
      ASZ_TLS_KEY:
      ASZ_RETENTION:
    ports:
      - ${PUBLISH_ON:-127.0.0.1}:${HTTP_PORT:-8787}:8787
      - ${PUBLISH_ON:-127.0.0.1}:${GRPC_PORT:-4317}:4317
      - ${PUBLISH_ON:-127.0.0.1}:${OTLP_HTTP_PORT:-4318}:4318
    volumes:
      - tls:/tls:ro
      - backups:/home/asz
    healthcheck:
      test: [CMD, python, /healthcheck.py]
      interval: 5s
      timeout: 10s
      start_period: 60s
    depends_on:
      database: {condition: service_healthy}
      tls: {condition: service_completed_successfully}
    stop_grace_period: 30s
    restart: unless-stopped

  # Only its owner can read a key as OpenSSL writes it, so the collector's user gets a copy of its own.
  tls:
    image: ${PYTHON_IMAGE:-python:3.12-slim}
    command: [sh, -ec, "find /tls -mindepth 1 -delete; cp -RL /given/. /tls; chown -R 10001 /tls; chmod -R go= /tls"]
    network_mode: none
    volumes:
      - ./tls:/given:ro
      - tls:/tls

  database:
    image: ${POSTGRES_IMAGE:-postgres:15}
    environment:
      # The images of PostgreSQL 18 and later keep their data elsewhere by default, outside the volume.
      PGDATA: /var/lib/postgresql/data
      POSTGRES_USER: asz
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?set DATABASE_PASSWORD in .env}
    # Parallel queries and vacuums fail in Docker's 64 MB.
    shm_size: 1gb
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that sets up a new volume listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, asz]
      interval: 2s
      retries: 10
      start_period: 60s
    restart: unless-stopped

  example:
    profiles: [example]
    build: {<<: *build, target: example}
    environment:
      OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4317
      OTEL_EXPORTER_OTLP_HEADERS: authorization=Bearer%20${ASZ_TOKEN:-}
    depends_on:
      collector: {condition: service_healthy}

secrets:
  pip_cert: {file: "${PIP_CERT:-/dev/null}"}

volumes:
  backups:
  database:
  tls:
