"""Kusto's replies, in the forms that its documentation and Microsoft's recorded tests show."""

from typing import Any

Reply = tuple[int, Any]
# Each column's name and Kusto type.
Columns = dict[str, str]

DOTNET_TYPES = {
    "bool": "SByte",
    "datetime": "DateTime",
    "dynamic": "Object",
    "int": "Int32",
    "long": "Int64",
    "real": "Double",
    "string": "String",
}


class RefusalError(Exception):
    """Ends a request with a permanent error."""

    def __init__(self, status: int, message: str, code: str = "BadRequest") -> None:
        self.reply = error(status, message, code=code)


def error(status: int, message: str, permanent: bool = True, code: str = "BadRequest") -> Reply:
    summary = "Request is invalid and cannot be executed."
    details = {"code": code, "message": summary, "@message": message, "@permanent": permanent}
    return status, {"error": details}


def table(columns: Columns, rows: list[Any]) -> Reply:
    """The reply of version 1, to a command or an ingestion."""
    typed = [
        {"ColumnName": name, "DataType": DOTNET_TYPES[kind], "ColumnType": kind}
        for name, kind in columns.items()
    ]
    return 200, {"Tables": [{"TableName": "Table_0", "Columns": typed, "Rows": rows}]}


def frames(columns: Columns, rows: list[Any], errors: list[Any] | None = None) -> Reply:
    """The reply of version 2, to a query."""

    def frame(number: int, kind: str, columns: Columns, rows: list[Any]) -> dict[str, Any]:
        typed = [{"ColumnName": name, "ColumnType": kind} for name, kind in columns.items()]
        head = {"FrameType": "DataTable", "TableId": number, "TableKind": kind, "TableName": kind}
        return head | {"Columns": typed, "Rows": rows}

    properties = {"TableId": "int", "Key": "string", "Value": "dynamic"}
    end = {"FrameType": "DataSetCompletion", "HasErrors": bool(errors), "Cancelled": False}
    return 200, [
        {"FrameType": "DataSetHeader", "IsProgressive": False, "Version": "v2.0"},
        frame(0, "QueryProperties", properties, [[1, "Visualization", {}]]),
        frame(1, "PrimaryResult", columns, rows),
        end | ({"OneApiErrors": errors} if errors else {}),
    ]


def truncated(columns: Columns, rows: list[Any]) -> Reply:
    """The status is 200, and the error is not marked as permanent."""
    message = "Query execution has exceeded the allowed limits (80DA0003)"
    errors = [error(400, message, permanent=False, code="LimitsExceeded")[1]]
    return frames(columns, [*rows, {"OneApiErrors": errors}], errors)


def ingested(count: int, policy_failure: str | None) -> Reply:
    """Microsoft documents no status but `Inactive`, so the words for a failure are a guess."""
    columns = {"ConsumedRecordsCount": "long"}
    columns |= {f"UpdatePolicy{it}": "string" for it in ["Status", "FailureCode", "FailureReason"]}
    status = "Failed" if policy_failure else "Inactive"
    return table(columns, [[count, status, "Unknown", policy_failure]])
