"""measured.py RESULT.json: the run timed its rows until they were visible, and saw the target."""

import json
import sys
from pathlib import Path

result = json.loads(Path(sys.argv[1]).read_text())
assert result["latency"]["visible_us"]["p50"] > 0, result["latency"]
target = result["resources"]["target"]
assert target["cpu_s"] > 0 and target["peak_resident_bytes"] > 0, target
