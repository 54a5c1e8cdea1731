#!/usr/bin/env bash
# Fetches Apache Kafka from Maven Central and runs it on loopback. It needs Java 17 and Maven.
#
#   kafka.sh 1|3                  runs so many brokers until Ctrl-C
#   kafka.sh 1|3 COMMAND...       runs them while COMMAND does, with KAFKA_BROKERS set for it
#   kafka.sh fetch                only fetches
#   kafka.sh broker NUMBER HOST:PORT,... FOLDER
#                                 becomes one broker of these, until its standard input ends;
#                                 this is what `dwellbench --kafka-start` calls
#
# Brokers listen from port KAFKA_PORT (9092) on, and their controllers 100 above. KAFKA_HEAP (384m)
# is each one's memory, and KAFKA_SETTINGS names a file of further settings. Their data is temporary.
# While they run, target/pids/kafka-PORT.pid holds each one's process id.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
jars=${KAFKA_JARS:-$here/../../target/kafka}/$(cksum <"$here/pom.xml" | cut -d' ' -f1)

# The folder appears whole or not at all, also when three brokers fetch at once.
fetch() {
    [[ -d $jars ]] && return
    echo "fetching Kafka into $jars" >&2
    mkdir -p "$jars.$$/jars"
    mvn --quiet --batch-mode --file "$here/pom.xml" -DoutputDirectory="$jars.$$/jars" \
        org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies >&2
    ln -sn "$(basename "$jars.$$")/jars" "$jars" 2>/dev/null || rm -r "$jars.$$"
}

# settings NUMBER FOLDER ADDRESS...: every broker is a controller too, so three outlive any one.
settings() {
    local number=$1 folder=$2 voters=() address
    shift 2
    for address; do voters+=("$((${#voters[@]} + 1))@${address%:*}:$((${address##*:} + 100))"); done
    local replicas=$(($# < 3 ? $# : 3))
    cat <<END
process.roles=broker,controller
node.id=$number
listeners=PLAINTEXT://${!number},CONTROLLER://${voters[number - 1]#*@}
controller.listener.names=CONTROLLER
controller.quorum.voters=$(IFS=,; echo "${voters[*]}")
log.dirs=$folder/data
auto.create.topics.enable=false
default.replication.factor=$replicas
min.insync.replicas=$((replicas == 3 ? 2 : 1))
offsets.topic.replication.factor=$replicas
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=$replicas
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
log.cleaner.dedupe.buffer.size=2097152
num.network.threads=2
num.io.threads=2
END
    cat "${KAFKA_SETTINGS:-/dev/null}"
}

broker() {
    local number=$1 folder=$3 addresses
    IFS=, read -ra addresses <<<"$2"
    fetch
    mkdir -p "$folder"
    settings "$number" "$folder" "${addresses[@]}" >"$folder/server.properties"
    # Only the quick compiler and the simplest collector, so that three start soon on two cores.
    local java=(java "-Xmx${KAFKA_HEAP:-384m}" -XX:TieredStopAtLevel=1 -XX:+UseSerialGC
        -XX:-UsePerfData -Djava.net.preferIPv4Stack=true -cp "$jars/*")
    "${java[@]}" -Dorg.slf4j.simpleLogger.defaultLogLevel=error kafka.tools.StorageTool format \
        --cluster-id ZHdlbGxiZW5jaC1rYWZrYQ --config "$folder/server.properties" >/dev/null
    # Whoever started this may be killed, and then only the end of the input says so. The signal
    # is sent only while the broker is still this watcher's parent.
    {
        cat >/dev/null
        watcher=$BASHPID
        [[ $(ps -o ppid= -p "$watcher") -ne $$ ]] || kill -KILL $$
    } <&0 >/dev/null 2>&1 &
    exec "${java[@]}" kafka.Kafka "$folder/server.properties" >"$folder/log" 2>&1 </dev/null
}

cluster() {
    local count=$1 number addresses=()
    shift
    fetch
    for ((number = 0; number < count; number++)); do
        addresses+=("127.0.0.1:$((${KAFKA_PORT:-9092} + number))")
    done
    KAFKA_BROKERS=$(IFS=,; echo "${addresses[*]}")
    export KAFKA_BROKERS
    work=$(mktemp -d) pids=() pid_files=()
    mkdir -p "$here/../../target/pids"
    trap 'kill -KILL "${pids[@]}" 2>/dev/null || true; wait 2>/dev/null; rm -rf "$work" "${pid_files[@]}"' EXIT
    trap 'exit 130' INT TERM
    # The brokers read from a pipe that only this script holds open.
    mkfifo "$work/alive"
    exec 3<>"$work/alive"
    for ((number = 1; number <= count; number++)); do
        "${BASH_SOURCE[0]}" broker "$number" "$KAFKA_BROKERS" "$work/$number" <"$work/alive" 3>&- &
        pids+=($!)
    done
    for ((number = 1; number <= count; number++)); do
        until grep -qs 'Kafka Server started' "$work/$number/log"; do
            if ! kill -0 "${pids[number - 1]}" 2>/dev/null; then
                tail -n 20 "$work/$number/log" >&2 || true
                echo "broker $number ended before it listened on ${addresses[number - 1]}" >&2
                exit 3
            fi
            sleep 0.2
        done
        pid_files+=("$here/../../target/pids/kafka-${addresses[number - 1]##*:}.pid")
        echo "${pids[number - 1]}" >"${pid_files[-1]}"
    done
    echo "listening on $KAFKA_BROKERS" >&2
    if (($#)); then "$@" 3>&-; else wait; fi
}

case ${1:-}:$# in
    1:* | 3:*) cluster "$@" ;;
    fetch:1) fetch ;;
    broker:4) broker "${@:2}" ;;
    *) sed -n '2,/^set/s/^# \?//p' "${BASH_SOURCE[0]}" >&2; exit 2 ;;
esac
