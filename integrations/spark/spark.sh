#!/usr/bin/env bash
# spark.sh COMMAND...: runs job.py on a standalone cluster on loopback while COMMAND does.
#
# It needs Java 17, Maven, a `python` that has requirements.txt, and KAFKA_BROKERS as kafka.sh sets it.
# COMMAND finds the --target for dwellbench in SPARK_TARGET. WATERMARK_MINUTES is 10 unless it is set.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
jars=$here/../../target/spark/$(cksum <"$here/pom.xml" | cut -d' ' -f1)
if [[ ! -d $jars ]]; then
    mvn --quiet --batch-mode --file "$here/pom.xml" -DoutputDirectory="$jars.$$" \
        org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies >&2
    mv "$jars.$$" "$jars"
fi

work=$(mktemp -d) groups=() minutes=${WATERMARK_MINUTES:-10} port=${SPARK_PORT:-17077}
finish() {
    kill -KILL -- "${groups[@]}" 2>/dev/null || true
    wait 2>/dev/null
    rm -rf "$work"
}
trap finish EXIT
trap 'exit 130' INT TERM

# start NAME TEXT PROGRAM...: starts it in a process group of its own, and waits until it says TEXT.
start() {
    set -m
    "${@:3}" >"$work/$1.log" 2>&1 </dev/null &
    groups+=("-$!")
    set +m
    local deadline=$((SECONDS + 240))
    until grep -qs "$2" "$work/$1.log"; do
        if ! kill -0 $! 2>/dev/null || ((SECONDS > deadline)); then
            tail -n 40 "$work/$1.log" >&2
            echo "Spark's $1 did not start" >&2
            exit 3
        fi
        sleep 0.2
    done
}

PYSPARK_PYTHON=$(command -v python)
export PYSPARK_PYTHON SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_DIRS=$work SPARK_DAEMON_MEMORY=512m
export SPARK_MASTER_OPTS=-Dspark.master.rest.enabled=false
start master "elected leader" spark-class org.apache.spark.deploy.master.Master \
    --host 127.0.0.1 --port "$port" --webui-port 0
start worker "Successfully registered" spark-class org.apache.spark.deploy.worker.Worker \
    --host 127.0.0.1 --webui-port 0 --memory 2g --work-dir "$work/worker" "spark://127.0.0.1:$port"
start job "^ready" spark-submit --master "spark://127.0.0.1:$port" --executor-memory 2g \
    --jars "$(printf '%s,' "$jars"/*.jar)" --py-files "$here/device.py" \
    --conf spark.driver.host=127.0.0.1 --conf spark.driver.bindAddress=127.0.0.1 \
    --conf spark.ui.enabled=false --conf spark.log.level=WARN --conf spark.sql.session.timeZone=UTC \
    --conf spark.sql.shuffle.partitions=2 --conf spark.sql.streaming.noDataMicroBatches.enabled=false \
    --conf spark.sql.warehouse.dir="$work/warehouse" \
    "$here/job.py" --brokers "$KAFKA_BROKERS" --checkpoint "$work/checkpoint" --watermark "$minutes minutes"

export SPARK_TARGET="kafka://$KAFKA_BROKERS/events?output=results&group=spark&tables=changes,current,rollup&watermark=${minutes}m"
status=0
"$@" || status=$?
grep -m 5 -A 3 -E 'ERROR|Traceback' "$work/job.log" >&2 || true
exit "$status"
