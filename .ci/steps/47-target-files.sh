#!/usr/bin/env bash
# What a target file promises of HTTP, MQTT, commands, probes and agents, on servers that show what they hear.
source "$(dirname "$0")/../lib.sh"

need_dwellbench
need_python
pytest --quiet -p no:cacheprovider integrations/target-files
