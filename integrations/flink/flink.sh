#!/usr/bin/env bash
# flink.sh [COMMAND...]: runs the Flink job in one process on loopback while COMMAND does, or until Ctrl-C.
#
# It needs a JDK 17 and Maven. It starts a broker unless KAFKA_BROKERS is set.
source "$(dirname "$0")/../lib.sh"

need javac
with_kafka "$@"
fetch_jars
begin

javac -J-XX:TieredStopAtLevel=1 -proc:none -cp "$jars/*" -d "$work/classes" "$here"/*.java
create_topics flink-readings flink-changes
start flink "Completed checkpoint" java -Xmx2g -Djava.io.tmpdir="$work" -Djava.net.preferIPv4Stack=true \
    -Dorg.slf4j.simpleLogger.defaultLogLevel=warn \
    -Dorg.slf4j.simpleLogger.log.org.apache.flink.runtime.checkpoint.CheckpointCoordinator=info \
    -cp "$work/classes:$jars/*" Job "$KAFKA_BROKERS" "$work/checkpoints"
serve "$@"
