#!/usr/bin/env bash
# Behind one broker, Flink and Kafka Streams are judged right. A stall in Kafka Streams fails the
# gate, and a version of it that drops late readings is judged wrong.
source "$(dirname "$0")/../lib.sh"

need_dwellbench
system=integrations/kafka-streams
out=$TOOLS/stream-runs
run=("$DWELLBENCH" run integrations/side-by-side/plant.toml --timeout 2m)
plant=("${run[@]}" --devices 30 --rate 5k)

flink() {
    "${plant[@]}" --target integrations/flink/flink.toml --out "$out/flink"
    python3 .ci/verdicts.py "$out/flink/result.json" changes
    python3 .ci/measured.py "$out/flink/result.json"
    grep -q 'due to rows later than the watermark' "$out/flink/report.html"
}

# stall PID: freezes the consumer for two seconds at a time, as long collections of garbage would.
stall() {
    trap "kill -CONT $1; exit" TERM
    while kill -STOP "$1"; do
        sleep 2
        kill -CONT "$1"
        sleep 0.4
    done
}

streams() {
    "${plant[@]}" --target $system/kafka-streams.toml --out "$out/streams"
    python3 .ci/verdicts.py "$out/streams/result.json" changes
    python3 .ci/measured.py "$out/streams/result.json"

    local timed=("${run[@]}" --devices 4 --duration 25m --rate 250 --repeat 5 --target $system/kafka-streams.toml)
    "${timed[@]}" --out "$out/steady"
    stall "$(<target/pids/kafka-streams.pid)" &
    servers+=($!)
    trap stop_servers EXIT
    "${timed[@]}" --out "$out/stalled"
    exits 1 "$DWELLBENCH" compare "$out/steady" "$out/stalled" --out "$out/gate"
}

# The answers are wrong, and right once late readings may be dropped.
wrong() {
    exits 1 "${plant[@]}" --target $system/kafka-streams.toml --out "$out/wrong"
    { sed '/^\[processes\]/,$d' $system/kafka-streams.toml; printf '[liberties]\nwatermark = "10m"\n'; } >"$out/dropping.toml"
    "${plant[@]}" --target "$out/dropping.toml" --out "$out/explained"
}

all() {
    integrations/flink/flink.sh bash "$0" flink
    STREAMS_COMMIT_MS=200 $system/kafka-streams.sh bash "$0" streams

    mkdir "$out/sources"
    cp $system/*.java "$out/sources"
    sed -i 's/var told = /if (reading.ts() + 600_000 < run.newest()) return;\n&/' "$out/sources/Debounce.java"
    STREAMS_SOURCES=$out/sources $system/kafka-streams.sh bash "$0" wrong
}

if (($#)); then
    "$1"
    exit
fi

need_kafka
rm -rf "$out"
mkdir "$out"
KAFKA_PORT=29092 integrations/kafka/kafka.sh 1 bash "$0" all
