"""schema.py SCHEMA SCENARIO...: the schema takes these scenarios, and refuses some wrong ones."""

import json
import sys
import tomllib
from pathlib import Path

from jsonschema import Draft7Validator

WRONG = [
    "fleet.devcies = 1",
    "fleet.duration = 90",
    'fleet.duration = "90"',
    "noise.loss.probability = 1.5",
    "noise.outages.lasts.mean = 0",
    "load.shards = 0",
    'dashboard.tiles = ["pie"]',
]

schema = json.loads(Path(sys.argv[1]).read_text())
Draft7Validator.check_schema(schema)
validator = Draft7Validator(schema)
for path in sys.argv[2:]:
    # An editor hands a date over as text.
    validator.validate(json.loads(json.dumps(tomllib.loads(Path(path).read_text()), default=str)))
for text in WRONG:
    assert not validator.is_valid(tomllib.loads(text)), text
