#!/usr/bin/env bash
# A node reads other producers' events, skips what it cannot read, and owns up to a partial answer.
# It recovers from its checkpoints, refuses a compacted topic, and reads the topics of the release.
# It ends on SIGTERM without its broker. A target file's messages are stored once and in order when a broker dies.
source "$(dirname "$0")/../lib.sh"

need_dwellbench
need_kafka
need_python
KAFKA_PORT=19092 integrations/kafka/kafka.sh 1 bash -c 'python .ci/foreign_records.py &&
    python integrations/kafka/released.py "$DWELLBENCH" &&
    python integrations/kafka/recovery.py "$DWELLBENCH" --hours 1 --records batches --rounds 1 &&
    python integrations/kafka/stopping.py "$DWELLBENCH"'
KAFKA_PORT=19092 integrations/kafka/kafka.sh 3 python integrations/kafka/failover.py "$DWELLBENCH"
