#!/usr/bin/env bash
# The workflows are sound, and what they rest on works: a stall fails the gate for a user's
# repository, and Valgrind finds every layer's pass.
source "$(dirname "$0")/../lib.sh"

conda_tool actionlint actionlint
actionlint .github/workflows/*.yml integrations/github/*.yml
git apply --check integrations/gates/planted.patch

need_dwellbench
integrations/github/try.sh
command -v valgrind >/dev/null || conda_tool valgrind valgrind
# So few rows leave the allocator a large share, hence the wide threshold.
"$DWELLBENCH" compare engine engine --instructions --threshold 50% -- equipment --devices 20 --duration 2h
