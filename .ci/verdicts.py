"""verdicts.py RESULT.json LAYER...: exactly these layers of a run were checked, and were right."""

import json
import sys
from pathlib import Path

result = json.loads(Path(sys.argv[1]).read_text())
verdicts = {layer["name"]: layer["verdict"] for layer in result["layers"]}
checked = {name: verdict for name, verdict in verdicts.items() if verdict != "inconclusive"}
assert checked == dict.fromkeys(sys.argv[2:], "pass"), (verdicts, result["problems"])
