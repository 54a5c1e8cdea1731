#!/usr/bin/env bash
# Every shipped scenario passes at full size on a release build.
source "$(dirname "$0")/../lib.sh"

need_dwellbench
for scenario in scenarios/*.toml; do
    "$DWELLBENCH" run "$scenario" --out "$TOOLS/runs/$(basename "$scenario" .toml)"
done
