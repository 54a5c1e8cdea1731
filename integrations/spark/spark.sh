#!/usr/bin/env bash
# spark.sh [COMMAND...]: runs job.py on a standalone cluster on loopback while COMMAND does, or until Ctrl-C.
#
# It needs Java 17, Maven and a `python` that has requirements.txt. It starts a broker unless KAFKA_BROKERS is set.
# COMMAND finds a kafka:// target for dwellbench in SPARK_TARGET. WATERMARK_MINUTES is 10 unless it is set.
source "$(dirname "$0")/../lib.sh"

need python spark-submit
with_kafka "$@"
fetch_jars
begin
minutes=${WATERMARK_MINUTES:-10} port=${SPARK_PORT:-17077}

PYSPARK_PYTHON=$(command -v python)
export PYSPARK_PYTHON SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_DIRS=$work SPARK_DAEMON_MEMORY=512m
export SPARK_MASTER_OPTS=-Dspark.master.rest.enabled=false
start spark-master "elected leader" spark-class org.apache.spark.deploy.master.Master \
    --host 127.0.0.1 --port "$port" --webui-port 0
start spark-worker "Successfully registered" spark-class org.apache.spark.deploy.worker.Worker \
    --host 127.0.0.1 --webui-port 0 --memory 2g --work-dir "$work/worker" "spark://127.0.0.1:$port"
start spark-job "^ready" spark-submit --master "spark://127.0.0.1:$port" --executor-memory 2g \
    --jars "$(printf '%s,' "$jars"/*.jar)" --py-files "$here/device.py" \
    --conf spark.driver.host=127.0.0.1 --conf spark.driver.bindAddress=127.0.0.1 \
    --conf spark.ui.enabled=false --conf spark.log.level=WARN --conf spark.sql.session.timeZone=UTC \
    --conf spark.sql.shuffle.partitions=2 --conf spark.sql.streaming.noDataMicroBatches.enabled=false \
    --conf spark.sql.warehouse.dir="$work/warehouse" \
    "$here/job.py" --brokers "$KAFKA_BROKERS" --checkpoint "$work/checkpoint" --watermark "$minutes minutes"

export SPARK_TARGET="kafka://$KAFKA_BROKERS/events?output=results&group=spark&tables=changes,current,rollup&watermark=${minutes}m"
serve "$@"
