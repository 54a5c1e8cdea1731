#!/usr/bin/env bash
# DuckDB, Polars and ClickHouse find the same changes, on a fleet too small to time.
source "$(dirname "$0")/../lib.sh"

need_dwellbench
need_python
python integrations/peers/compare.py --devices 100 --rounds 1
