#!/bin/bash
# Sets up an empty volume with a server that listens only on its socket, then runs the command as postgres.
set -eu
if [ "$(id -u)" = 0 ]; then
  chown -R postgres: "$PGDATA" /var/run/postgresql
  exec setpriv --reuid postgres --regid postgres --init-groups "$0" "$@"
fi
if [ ! -s "$PGDATA/PG_VERSION" ]; then
  initdb --username "$POSTGRES_USER" --pwfile <(echo "$POSTGRES_PASSWORD") --no-sync
  echo "host all all all scram-sha-256" >> "$PGDATA/pg_hba.conf"
  echo "listen_addresses = '*'" >> "$PGDATA/postgresql.conf"
  pg_ctl start --wait --options "$(printf '%q ' "${@:2}" -c listen_addresses=)"
  createdb --username "$POSTGRES_USER" "$POSTGRES_USER"
  pg_ctl stop --wait
fi
exec "$@"
