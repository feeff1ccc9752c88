# The database as a Citus coordinator with two workers. docs/sharding.md says how to add this to docker-compose.yml.
x-node: &node
  image: ${CITUS_IMAGE:-citusdata/citus:13.2.0-pg15}
  command:
    - postgres
    - --shared_preload_libraries=citus
    - --max_connections=300
    # Rebalancing without stopping writes.
    - --wal_level=logical
    # A worker whose network is cut is given up after 10 seconds.
    - --citus.node_conninfo=sslmode=prefer keepalives_idle=5 keepalives_interval=2 tcp_user_timeout=10000
    - --citus.recover_2pc_interval=10s
  environment:
    PGDATA: /var/lib/postgresql/data
    POSTGRES_USER: asz
    POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?set DATABASE_PASSWORD in .env}
    # For the nodes' connections to each other.
    PGPASSWORD: ${DATABASE_PASSWORD:?set DATABASE_PASSWORD in .env}

x-worker: &worker
  <<: *node
  shm_size: 1gb
  healthcheck:
    test: [CMD, pg_isready, --host, 127.0.0.1, --username, asz]
    interval: 2s
    retries: 10
    start_period: 60s
  restart: unless-stopped

services:
  database: *node

  worker-1:
    <<: *worker
    volumes: ["worker-1:/var/lib/postgresql/data"]

  worker-2:
    <<: *worker
    volumes: ["worker-2:/var/lib/postgresql/data"]

  # Introduces the nodes to each other. Doing so again changes nothing.
  join:
    profiles: [join]
    image: ${CITUS_IMAGE:-citusdata/citus:13.2.0-pg15}
    environment:
      PGUSER: asz
      PGPASSWORD: ${DATABASE_PASSWORD:?set DATABASE_PASSWORD in .env}
      WORKERS: worker-1 worker-2
    entrypoint:
      - sh
      - -ec
      - |
        psql -h database -c 'CREATE EXTENSION IF NOT EXISTS citus' -c "SELECT citus_set_coordinator_host('database')"
        for worker in $$WORKERS; do
          psql -h $$worker -c 'CREATE EXTENSION IF NOT EXISTS citus'
          psql -h database -c "SELECT citus_add_node('$$worker', 5432)"
        done
    depends_on:
      database: {condition: service_healthy}
      worker-1: {condition: service_healthy}
      worker-2: {condition: service_healthy}

volumes:
  worker-1:
  worker-2:
