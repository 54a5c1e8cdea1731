#!/usr/bin/env bash
# Over its own protocol, PostgreSQL's pipeline is judged right, and wrong once it lets copies in.
source "$(dirname "$0")/../lib.sh"

need_dwellbench
if [[ ${1:-} != judge ]]; then
    # The server runs as another user than root, who may not be able to read this checkout.
    TOOLS=$(mktemp -d)
    trap 'rm -r "$TOOLS"' EXIT
    chmod 755 "$TOOLS"
    command -v initdb >/dev/null || conda_tool postgresql postgresql=17
    integrations/postgresql/postgresql.sh bash "$0" judge
    exit
fi

out=$TOOLS/postgresql-runs
run=("$DWELLBENCH" run integrations/side-by-side/plant.toml --devices 20 --rate 5k --timeout 2m
    --target integrations/postgresql/postgresql.toml)
"${run[@]}" --out "$out/right"
python3 .ci/verdicts.py "$out/right/result.json" current rollup changes
python3 .ci/measured.py "$out/right/result.json"

# The lookback is given the wrong unit. The answers are then wrong, and right for that lookback.
sed -n "/^create function admit/,/^end/{s/^create/create or replace/; s/6 hours/6 seconds/; p}" \
    integrations/postgresql/schema.sql | psql --quiet --no-psqlrc -v ON_ERROR_STOP=1
exits 1 "${run[@]}" --out "$out/wrong"
"${run[@]}" --lookback 6s --out "$out/explained"
