# A team's collector and its database. docs/team.md has the commands, and the variables that .env may set.
name: asz

services:
  collector:
    build: {context: ., dockerfile: deploy/Dockerfile, target: collector}
    command: [asz, serve]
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
      - ${PUBLISH_ON:-127.0.0.1}:8787:8787
      - ${PUBLISH_ON:-127.0.0.1}:4317:4317
      - ${PUBLISH_ON:-127.0.0.1}:4318:4318
    volumes:
      - ./tls:/tls:ro
      - backups:/home/asz
    healthcheck:
      test: [CMD, python, /healthcheck.py]
      interval: 10s
      timeout: 5s
      start_period: 30s
    depends_on:
      database: {condition: service_healthy}
    stop_grace_period: 30s
    restart: unless-stopped

  database:
    image: postgres:15
    environment:
      POSTGRES_USER: asz
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?set DATABASE_PASSWORD in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that sets up a new volume listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, asz]
      interval: 5s
      start_period: 30s
    restart: unless-stopped

  example:
    profiles: [example]
    build: {context: ., dockerfile: deploy/Dockerfile, target: example}
    environment:
      OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4317
      OTEL_EXPORTER_OTLP_HEADERS: authorization=Bearer%20${ASZ_TOKEN:-}
    depends_on:
      collector: {condition: service_healthy}

volumes:
  backups:
  database:
