# What the start scripts of the real systems share. Each sources this first.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
system=$(basename "$here")
integrations=$(dirname "$here")
downloads=$(dirname "$integrations")/target/$system
# The target files name these.
pids=$(dirname "$integrations")/target/pids
mkdir -p "$pids"

# need PROGRAM...: stops unless each is on the PATH.
need() {
    local program
    for program; do
        command -v "$program" >/dev/null || { echo "$system needs $program on the PATH" >&2; exit 3; }
    done
}

# with_kafka ARGUMENT...: runs this script again beside a broker, unless kafka.sh has started one.
with_kafka() {
    need java mvn
    [[ -z ${KAFKA_BROKERS:-} ]] || return 0
    KAFKA_PORT=29092 exec "$integrations/kafka/kafka.sh" 1 "$0" "$@"
}

# Sets `jars` to a folder with what pom.xml lists, and fetches that the first time.
fetch_jars() {
    jars=$downloads/$(cksum <"$here/pom.xml" | cut -d' ' -f1)
    [[ -d $jars ]] && return
    mvn --quiet --batch-mode --file "$here/pom.xml" -DoutputDirectory="$jars.$$" \
        org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies >&2
    mv "$jars.$$" "$jars"
}

# create_topics NAME...: creates those that are missing, with the Kafka client in `jars`.
create_topics() {
    java -XX:TieredStopAtLevel=1 -Dorg.slf4j.simpleLogger.defaultLogLevel=error -cp "$jars/*" \
        "$integrations/kafka/CreateTopics.java" "$KAFKA_BROKERS" "$@"
}

# Sets `work` to a temporary folder. On exit it is removed, and all that was started is stopped.
begin() {
    work=$(mktemp -d) groups=() pid_files=()
    trap finish EXIT
    trap 'exit 130' INT TERM
}

finish() {
    {
        kill "-${stop_signal:-KILL}" -- "${groups[@]}" || true
        wait
    } 2>/dev/null
    rm -rf "$work" "${pid_files[@]}"
}

# start NAME TEXT PROGRAM...: starts it in a process group of its own, waits until it says TEXT, and
# writes NAME.pid.
start() {
    set -m
    "${@:3}" >"$work/$1.log" 2>&1 </dev/null &
    groups+=("-$!")
    set +m
    local deadline=$((SECONDS + 240))
    until grep -qs "$2" "$work/$1.log"; do
        if ! kill -0 $! 2>/dev/null || ((SECONDS > deadline)); then
            tail -n 40 "$work/$1.log" >&2
            echo "$1 did not start" >&2
            exit 3
        fi
        sleep 0.2
    done
    echo $! >"$pids/$1.pid"
    pid_files+=("$pids/$1.pid")
}

# serve [COMMAND...]: runs the command and exits with its status, or else waits for Ctrl-C.
serve() {
    local status=0
    if (($#)); then
        "$@" || status=$?
    else
        echo "$system is ready, and Ctrl-C stops it" >&2
        wait -n || status=3
    fi
    grep -h -m 5 -A 3 -E 'ERROR|Traceback|\[error\]' "$work"/*.log >&2 || true
    exit "$status"
}
