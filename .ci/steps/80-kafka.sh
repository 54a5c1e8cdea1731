#!/usr/bin/env bash
# Against real Kafka, agents and engine nodes give the answers of one process, also through faults.
source "$(dirname "$0")/../lib.sh"

need_dwellbench
need_kafka
work=$(mktemp -d)
trap 'stop_servers; rm -r "$work"' EXIT
brokers=127.0.0.1:19092,127.0.0.1:19093,127.0.0.1:19094
own_brokers=(--kafka-start integrations/kafka/kafka.sh --timeout 3m)

agents=()
for agent in 1 2 3; do
    serve "$work/agent-$agent" agent
    agents+=("$(said "$work/agent-$agent" listening)")
done

fleet=(factory --devices 120 --duration 4h)
"$DWELLBENCH" run "${fleet[@]}" --out "$work/one" >/dev/null
for records in batches json; do
    "$DWELLBENCH" run "${fleet[@]}" --out "$work/$records" "${own_brokers[@]}" \
        --agents "$(IFS=,; echo "${agents[*]}")" --target "kafka://${brokers%%,*}?nodes=3&records=$records"
    cmp "$work/one/changes.csv" "$work/$records/changes.csv"
done

# The nodes serve a dashboard's tiles. They hold no rows back, so batching is not judged.
"$DWELLBENCH" run dashboard --devices 40 --duration 2h --out "$work/tiles" "${own_brokers[@]}" \
    --target "kafka://${brokers%%,*}?nodes=2" | tee "$work/said"
grep -q 'Not judged: batching, materialize$' "$work/said"

# The nodes take the further rules, also for rows without an id.
ruled=(ovens --devices 30 --duration 3h --status-dwell HOT=0s --damp-above 3 --damp-window 2h --damp-dwell 1m)
"$DWELLBENCH" run "${ruled[@]}" --out "$work/ruled" "${own_brokers[@]}" \
    --target "kafka://${brokers%%,*}?nodes=2&records=json"

sed '/^\[\[fault\]\]/,$d' integrations/kafka/faults.toml >"$work/unharmed.toml"
"$DWELLBENCH" run "$work/unharmed.toml" --rate max --out "$work/unharmed" >/dev/null
"$DWELLBENCH" run integrations/kafka/faults.toml --out "$work/harmed" "${own_brokers[@]}" \
    --target "kafka://$brokers?nodes=3"
cmp "$work/unharmed/changes.csv" "$work/harmed/changes.csv"
python3 - "$work/harmed/result.json" <<'END'
import json, sys
faults = json.load(open(sys.argv[1]))["faults"]
assert [made["kind"] for made in faults["made"]] == ["kill-node", "kill-broker", "add-node"], faults
assert (faults["rows_lost"], faults["rows_unexpected"]) == (0, 0), faults
END
