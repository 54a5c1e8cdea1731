#!/usr/bin/env bash
# Every shipped scenario passes at full size, with the counts and answers of results/reference.
source "$(dirname "$0")/../lib.sh"

need_dwellbench
"$DWELLBENCH" suite scenarios --baseline results/reference --exact --out "$TOOLS/runs" -- --timeout 3m
python3 -c 'import sys, xml.etree.ElementTree as xml; xml.parse(sys.argv[1])' "$TOOLS/runs/junit.xml"
