#!/usr/bin/env bash
# DuckDB reads the Parquet export of a durable run, and finds in it what the run reported. The package
# deltalake finds the same in the Delta export.
source "$(dirname "$0")/../lib.sh"

need_dwellbench
need_python
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
"$DWELLBENCH" run factory --devices 200 --duration 5h --data-dir "$work/data" --keep --out "$work"
"$DWELLBENCH" export parquet --data-dir "$work/data" --out "$work"
"$DWELLBENCH" export delta --data-dir "$work/data" --out "$work/delta"
python .ci/read_export.py "$work"
