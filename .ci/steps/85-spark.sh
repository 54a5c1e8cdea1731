#!/usr/bin/env bash
# The Spark job is right but for what its watermark drops, and that is counted under its name.
source "$(dirname "$0")/../lib.sh"

need_dwellbench
need_kafka
need_python
if [[ -z ${SPARK_TARGET:-} ]]; then
    exec integrations/spark/spark.sh bash "$0"
fi

out=$TOOLS/spark
# With a group and no output, nothing is judged, and rows are timed until the job has committed them.
# This also warms Spark up: a cold job could take the next run in one micro-batch, and drop no row.
exits 3 "$DWELLBENCH" run clean --devices 3 --duration 1h --start 2025-01-01T00:00:00Z \
    --target "${SPARK_TARGET%%\?*}?group=spark" --timeout 3m --out "$out/unread"
python -c 'import json, sys; assert json.load(sys.stdin)["latency"]["visible_us"]["count"]' <"$out/unread/result.json"

"$DWELLBENCH" run integrations/spark/offline-gateway.toml --target integrations/spark/spark.toml \
    --timeout 3m --out "$out/run"
python .ci/verdicts.py "$out/run/result.json" current rollup changes
grep -q 'due to rows later than the watermark' "$out/run/report.html"

# Told of another dwell than the job has, a run must fail. It has no group to follow, either.
exits 1 "$DWELLBENCH" run flapping --devices 20 --duration 2h --start 2027-01-01T00:00:00Z \
    --min-dwell 5s --target "${SPARK_TARGET/&group=spark/}" --timeout 3m --out "$out/wrong"

# Topics that no pipeline serves give no answer, which is no pass and no wrong answer.
exits 3 "$DWELLBENCH" run clean --devices 3 --duration 1h --out "$out/idle" \
    --target "kafka://$KAFKA_BROKERS/idle?output=silent&partitions=1" | tee "$out/said"
grep -q 'has written nothing' "$out/said"
exits 1 grep -q 'set the pace' "$out/said"

# Whether there is time to confirm a rate depends on the machine.
"$DWELLBENCH" capacity bench --devices 20 --lookback 1h --start 2028-01-01T00:00:00Z \
    --p99 30s --trial 3s --time 100s --target "$SPARK_TARGET" --timeout 3m --out "$out/capacity" ||
    (($? == 3))
python - "$out/capacity/result.json" <<'END'
import json, sys
result = json.load(open(sys.argv[1]))
assert result["searches"][0]["last_pass"] > 0, result["searches"]
assert all("no rate was confirmed" in it for it in result["problems"]), result["problems"]
END
