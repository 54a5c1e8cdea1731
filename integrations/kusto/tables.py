"""A table of the stand-in: typed columns, which a JSON mapping fills."""

import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from replies import Columns, RefusalError

Row = dict[str, Any]
Mapping = list[dict[str, Any]]

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# The microseconds in one unit of each transform.
TRANSFORMS = {
    "DateTimeFromUnixSeconds": 1_000_000,
    "DateTimeFromUnixMilliseconds": 1000,
    "DateTimeFromUnixMicroseconds": 1,
}


@dataclass
class Table:
    columns: Columns
    mappings: dict[str, Mapping] = field(default_factory=dict)
    is_streaming: bool = False
    rows: list[Row] = field(default_factory=list)

    def ingest(self, lines: str, mapping_name: str | None) -> int:
        """Takes all lines or none. Without a mapping, a key goes to the column of its name."""
        mapping: Mapping = [
            {"Column": name, "Properties": {"Path": f"$.{name}"}} for name in self.columns
        ]
        if mapping_name is not None:
            if mapping_name not in self.mappings:
                raise RefusalError(400, f"Mapping reference '{mapping_name}' could not be found")
            mapping = self.mappings[mapping_name]
        try:
            records = [json.loads(line) for line in lines.split("\n") if line.strip()]
        except ValueError as cause:
            raise RefusalError(400, f"Bad streaming ingestion request: {cause}") from cause
        for record in records:
            found = {it["Column"]: _mapped(record, it["Properties"]) for it in mapping}
            self.rows.append(
                {name: cell(kind, found.get(name)) for name, kind in self.columns.items()}
            )
        return len(records)


def cell(kind: str, value: object) -> object:
    """Converts a value to a column's type. As in Kusto, one that does not fit becomes null."""
    if kind == "string":
        return "" if value is None else value if isinstance(value, str) else json.dumps(value)
    try:
        if kind == "datetime":
            time = value if isinstance(value, datetime) else datetime.fromisoformat(str(value))
            time = time.astimezone(UTC) if time.tzinfo else time
            return time.replace(tzinfo=None).isoformat(timespec="microseconds") + "0Z"
        if kind in ("real", "long", "int"):
            return float(str(value)) if kind == "real" else int(str(value))
    except ValueError:
        return None
    return value


def _mapped(record: object, properties: dict[str, str]) -> object:
    value = record
    for key, quoted in re.findall(r"\.(\w+)|\['(.*?)'\]", properties["Path"]):
        value = value.get(key or quoted) if isinstance(value, dict) else None
    if "Transform" in properties and isinstance(value, int | float):
        return EPOCH + timedelta(microseconds=value * TRANSFORMS[properties["Transform"]])
    return value
