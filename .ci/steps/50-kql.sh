#!/usr/bin/env bash
# The exported KQL satisfies Microsoft's parser and answers the worked cases, and the Kusto target
# works against a stand-in, as Microsoft's own clients do.
source "$(dirname "$0")/../lib.sh"

need_dwellbench
need_node
need_python
cd integrations/kql
npm ci --no-audit --no-fund
npm test
pytest --quiet -p no:cacheprovider . ../kusto
