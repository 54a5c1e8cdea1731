#!/usr/bin/env bash
# kafka-streams.sh [COMMAND...]: runs the Kafka Streams application while COMMAND does, or until Ctrl-C.
#
# It needs a JDK 17 and Maven. It starts a broker unless KAFKA_BROKERS is set. STREAMS_SOURCES names
# another folder of Java files, and STREAMS_COMMIT_MS (500) is the time between commits.
source "$(dirname "$0")/../lib.sh"

need javac
with_kafka "$@"
fetch_jars
begin

javac -J-XX:TieredStopAtLevel=1 -proc:none -cp "$jars/*" -d "$work/classes" "${STREAMS_SOURCES:-$here}"/*.java
create_topics streams-readings streams-changes
# On SIGTERM it leaves its group, so that the next one to start need not wait for it.
stop_signal=TERM
start kafka-streams "^RUNNING" java -Xmx2g -Djava.io.tmpdir="$work" -Djava.net.preferIPv4Stack=true \
    -Dorg.slf4j.simpleLogger.defaultLogLevel=warn \
    -cp "$work/classes:$jars/*" App "$KAFKA_BROKERS" "$work/state" "${STREAMS_COMMIT_MS:-500}"
serve "$@"
