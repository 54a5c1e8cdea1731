#!/usr/bin/env bash
# The advice of `sweep FILE` holds on twelve fleets that our simulator did not make.
source "$(dirname "$0")/../lib.sh"

need_dwellbench
python3 integrations/advice/measure.py "$DWELLBENCH" --seeds 4
