#!/usr/bin/env bash
# `check` passes the DuckDB example, and names the causes of mistaken queries.
source "$(dirname "$0")/../lib.sh"

need_dwellbench
need_python
examples=$PWD/integrations/duckdb
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"

fleet=(factory --duration 4h)
"$DWELLBENCH" generate "${fleet[@]}" --out events.csv
cat "$examples"/{pipeline,broken}.sql | python -c 'import sys, duckdb; duckdb.execute(sys.stdin.read())'
"$DWELLBENCH" check "${fleet[@]}" --strict --changes changes.csv \
    --kept kept.csv --current current.csv --rollup rollup.csv
exits 1 "$DWELLBENCH" check "${fleet[@]}" --changes broken.csv | tee said
grep -q 'match a pipeline without the third pass' said
python "$examples/causes.py" "$DWELLBENCH"
