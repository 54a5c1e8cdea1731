#!/usr/bin/env bash
# side-by-side.sh [SYSTEM...]: measures and judges real systems on plant.toml, one after the other, and
# makes one table and page of them.
#
# The systems are flink, kafka-streams, postgresql, node-red and spark, all by default. Each needs what its
# start script says. DWELLBENCH names the binary, OUT (results/runs/side-by-side) the folder for the
# results, SEARCH_TIME the time for each search for the highest rate, and P99 its limit.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
integrations=$(dirname "$here")
dwellbench=${DWELLBENCH:-dwellbench}
out=${OUT:-results/runs/side-by-side}

# A wrong answer (1) or an unconfirmed rate (3) is a finding, which the table shows.
finding() { "$@" || (($? == 1 || $? == 3)); }

# The search comes first, so that the run meets warm code. A watermark only moves forward, so the run's
# fleet starts after the search's has ended.
if [[ ${1:-} == --started ]]; then
    cd "$integrations/$2"
    # A trial of these two ends some 10 seconds after its last row, at any rate.
    [[ $2 != flink && $2 != spark ]] || : "${P99:=15s}" "${SEARCH_TIME:=3m}"
    common=("$here/plant.toml" --target "$2.toml" --layers changes --timeout 2m)
    finding "$dwellbench" capacity "${common[@]}" --p99 "${P99:-5s}" --time "${SEARCH_TIME:-50s}" --trial 3s \
        --out "$out/$2/capacity"
    finding "$dwellbench" run "${common[@]}" --start 2036-01-01T00:00:00Z --out "$out/$2/run"
    exit
fi

(($#)) || set -- flink kafka-streams postgresql node-red spark
for system; do
    [[ -f $integrations/$system/$system.toml ]] || { sed -n '2,/^set/s/^# \?//p' "$0" >&2; exit 2; }
done
found=$(command -v "$dwellbench") || { echo "there is no $dwellbench; set DWELLBENCH" >&2; exit 2; }
mkdir -p "$out"
DWELLBENCH=$(realpath "$found") OUT=$(realpath "$out")
export DWELLBENCH OUT

status=0 measured=()
for system; do
    echo "== $system"
    rm -rf "${OUT:?}/$system"
    "$integrations/$system/$system.sh" "$here/side-by-side.sh" --started "$system" || true
    if [[ -f $OUT/$system/run/result.json ]]; then
        measured+=("$OUT/$system")
    else
        echo "$system was not measured" >&2
        status=3
    fi
done
((${#measured[@]} == 0)) || "$DWELLBENCH" compare --side-by-side "${measured[@]}" --out "$OUT"
exit "$status"
