#!/usr/bin/env bash
# The advice of `sweep FILE` holds on twelve fleets that our simulator did not make, and
# `fit` predicts the next week of two more. The rules of `sweep --rules` gain on fresh fleets.
source "$(dirname "$0")/../lib.sh"

need_dwellbench
python3 integrations/advice/measure.py "$DWELLBENCH" --seeds 4
python3 integrations/advice/fitted.py "$DWELLBENCH" --seeds 2
python3 integrations/advice/rules.py "$DWELLBENCH" --seeds 2
