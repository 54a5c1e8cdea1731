#!/usr/bin/env bash
# A node reads other producers' events, skips what it cannot read, and owns up to a partial answer.
source "$(dirname "$0")/../lib.sh"

need_dwellbench
need_kafka
need_python
KAFKA_PORT=19092 integrations/kafka/kafka.sh 1 python .ci/foreign_records.py
