"""Has DuckDB run right and mistaken queries, and tests what `check` says of each.

python causes.py DWELLBENCH [SCENARIO AND FLAGS]
"""

import json
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import duckdb

from queries import KNOWN, RIGHT, UNKNOWN, Query

# It spans a midnight, and less than the lookback.
FLEET = ["factory", "--devices", "60", "--duration", "4h", "--start", "2026-01-01T22:00:00Z"]
# Each query is checked whole, and with all that a pipeline may leave out.
FORMS = {
    "whole": ("from changes", []),
    "brief": (
        """select device_id as machine, date_trunc('millisecond', changed_at) as since,
           status as state from changes where previous_status != ''""",
        ["--changes-columns", "device_id=machine,changed_at=since,status=state"],
    ),
}


def verdict(check: list[str], query: Query, form: str) -> str:
    """Returns "pass", or else the cause that was named, or else "fail"."""
    select, flags = FORMS[form]
    duckdb.execute(f"copy (with changes as ({query.sql()}) {select}) to 'tried.csv'")
    command = [*check, "--changes", "tried.csv", *flags, "--out", "out"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1):
        sys.exit(done.stdout + done.stderr)
    result = json.loads(Path("out/result.json").read_text())
    for cause in result["causes"]:
        return f"{cause['pipeline']} ({cause['devices_matched']} of {cause['devices_tried']})"
    return str(result["verdict"])


def main() -> None:
    dwellbench, fleet = str(Path(sys.argv[1]).resolve()), sys.argv[2:] or FLEET
    pipeline = Path(__file__).with_name("pipeline.sql").read_text()
    cases = [
        *((name, query, "pass", "pass") for name, query in RIGHT.items()),
        *((name, query, cause, brief or cause) for name, (query, cause, brief) in KNOWN.items()),
        *((name, query, "fail", "fail") for name, query in UNKNOWN.items()),
    ]
    surprises = 0
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        subprocess.run([dwellbench, "generate", *fleet, "--out", "events.csv"], check=True)
        duckdb.execute(pipeline)
        for name, query, *expected in cases:
            for form, wanted in zip(FORMS, expected, strict=True):
                said = verdict([dwellbench, "check", *fleet], query, form)
                is_expected = said.startswith(wanted)
                surprises += not is_expected
                print(f"{'ok ' if is_expected else 'BAD'} {name}, {form}: {said}", flush=True)
    print(f"{len(RIGHT)} right queries, {len(KNOWN)} known mistakes, {len(UNKNOWN)} unknown ones")
    sys.exit(f"{surprises} were not judged as expected" if surprises else 0)


if __name__ == "__main__":
    main()
