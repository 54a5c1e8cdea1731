#!/usr/bin/env bash
# postgresql.sh [COMMAND...]: runs PostgreSQL with schema.sql on loopback while COMMAND does, or until Ctrl-C.
#
# It needs initdb, postgres and psql, of version 15 or later. COMMAND can run psql without options.
# The server asks for no password, and its data is temporary.
source "$(dirname "$0")/../lib.sh"

need initdb postgres psql
begin

# PostgreSQL refuses to run as root.
as_owner=(env --chdir "$work")
if ((EUID == 0)); then
    chown nobody "$work"
    as_owner+=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups)
fi

export PGHOST=127.0.0.1 PGPORT=25432 PGUSER=plant PGDATABASE=postgres
"${as_owner[@]}" initdb -D data -U "$PGUSER" --auth trust --no-sync --encoding UTF8 --locale C >/dev/null
# SIGQUIT is its immediate shutdown, which still frees its shared memory.
stop_signal=QUIT
start postgresql "ready to accept connections" "${as_owner[@]}" postgres -D data \
    -c listen_addresses="$PGHOST" -c unix_socket_directories= -c shared_buffers=512MB -c work_mem=64MB
psql --quiet --no-psqlrc -v ON_ERROR_STOP=1 --file "$here/schema.sql"
serve "$@"
