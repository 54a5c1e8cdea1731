#!/usr/bin/env bash
# The exported SQL gives the right answers under every rule, on DuckDB, PostgreSQL and ClickHouse.
source "$(dirname "$0")/../lib.sh"

need_dwellbench
need_python
# The server runs as another user than root, who may not be able to read this checkout.
TOOLS=$(mktemp -d)
trap 'rm -r "$TOOLS"' EXIT
chmod 755 "$TOOLS"
command -v initdb >/dev/null || conda_tool postgresql postgresql=17
cd integrations/sql
pytest --quiet -p no:cacheprovider
