//! Reads Kusto's replies. A failure can come with any status, 200 included.

use dwellbench_target::{Object, TargetError};
use serde_json::Value;

/// Kusto's messages can hold whole stack traces.
const SHOWN_CHARS: usize = 400;

/// Of a reply whose status is not 200.
pub fn failure(status: u16, body: &[u8]) -> TargetError {
    let is_passing = matches!(status, 408 | 429 | 500..);
    let mut reply = serde_json::from_slice::<Value>(body).unwrap_or_default();
    if !reply["error"].is_object() {
        reply = serde_json::json!({ "error": { "message": String::from_utf8_lossy(body) } });
    }
    described(&reply, &format!("HTTP {status}"), !is_passing)
}

/// The rows of a query's result, from frames of version 2.
pub fn rows(body: &[u8]) -> Result<Vec<Object>, TargetError> {
    let frames: Vec<Value> = serde_json::from_slice(body).map_err(|_| cut_short())?;
    let end = frames.last().filter(|frame| frame["FrameType"] == "DataSetCompletion");
    let end = end.ok_or_else(cut_short)?;
    if end["HasErrors"] == true || end["Cancelled"] == true {
        return Err(described(&end["OneApiErrors"][0], "the query failed", true));
    }
    let mut results = frames.into_iter().filter(|frame| frame["TableKind"] == "PrimaryResult");
    match (results.next(), results.next()) {
        (Some(table), None) => objects(table),
        _ => Err(TargetError::Refused("Kusto: the query must give one table".to_owned())),
    }
}

/// Whether a command or an ingestion worked, from a reply of version 1.
pub fn outcome(body: &[u8]) -> Result<(), TargetError> {
    let mut reply: Value = serde_json::from_slice(body).map_err(|_| cut_short())?;
    let refused = |why: &Value| {
        let why: String = why.as_str().unwrap_or("no reason").chars().take(SHOWN_CHARS).collect();
        Err(TargetError::Refused(format!("Kusto: a command failed: {why}")))
    };
    if let Some(exception) = reply["Exceptions"].get(0) {
        return refused(exception);
    }
    let table = reply.pointer_mut("/Tables/0").map(Value::take).ok_or_else(cut_short)?;
    for row in objects(table)?.into_iter().map(Value::Object) {
        if row["Result"] == "Failed" || row["HasErrors"] == true || row["HasErrors"] == 1 {
            return refused(&row["Reason"]);
        }
        if let Some(why) = policy_failure(&row) {
            return Err(TargetError::Refused(format!(
                "Kusto took the rows, but an update policy failed, so its table lacks them: {why}"
            )));
        }
        if row["Status"] == "Failed" {
            return Err(TargetError::Lost("Kusto: a node did not carry out a command".to_owned()));
        }
    }
    Ok(())
}

/// A policy that is not transactional fails inside a reply that reports success. Microsoft does not
/// list the statuses, so a reason counts as a failure too.
fn policy_failure(row: &Value) -> Option<String> {
    let [status, code, reason] = ["Status", "FailureCode", "FailureReason"]
        .map(|name| row[format!("UpdatePolicy{name}")].as_str().unwrap_or_default());
    let has_failed = status.to_lowercase().contains("fail") || !reason.is_empty();
    has_failed.then(|| format!("{status} ({code}) {reason}").chars().take(SHOWN_CHARS).collect())
}

fn objects(mut table: Value) -> Result<Vec<Object>, TargetError> {
    let Some(Value::Array(rows)) = table.get_mut("Rows").map(Value::take) else {
        return Err(cut_short());
    };
    let columns = table["Columns"].as_array().into_iter().flatten();
    let names: Vec<_> = columns.map(|it| it["ColumnName"].as_str().unwrap_or_default()).collect();
    let object = |row| match row {
        Value::Array(cells) => Ok(names.iter().map(|name| (*name).to_owned()).zip(cells).collect()),
        error => Err(described(&error["OneApiErrors"][0], "the result is partial", true)),
    };
    rows.into_iter().map(object).collect()
}

/// Kusto says itself whether an error is permanent. `is_permanent` holds where it does not.
fn described(reply: &Value, what: &str, is_permanent: bool) -> TargetError {
    let error = &reply["error"];
    let message = error["@message"].as_str().or(error["message"].as_str()).unwrap_or("no reason");
    let message =
        format!("Kusto: {what}: {}", message.chars().take(SHOWN_CHARS).collect::<String>());
    // Kusto marks this one as passing, but the same query would exceed the same limit again.
    if error["code"] == "LimitsExceeded" || error["@permanent"].as_bool().unwrap_or(is_permanent) {
        TargetError::Refused(message)
    } else {
        TargetError::Lost(message)
    }
}

fn cut_short() -> TargetError {
    TargetError::Lost("Kusto: the reply is cut short, or is not Kusto's".to_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn frames(rows: &Value, end: &Value) -> Vec<u8> {
        let table =
            json!({"TableKind": "PrimaryResult", "Columns": [{"ColumnName": "a"}], "Rows": rows});
        json!([{"FrameType": "DataSetHeader"}, table, end]).to_string().into()
    }

    #[test]
    fn only_a_whole_result_gives_rows() {
        let errors = json!([{"error": {"@message": "too large", "@permanent": true}}]);
        let done = json!({"FrameType": "DataSetCompletion", "HasErrors": false});
        let failed =
            json!({"FrameType": "DataSetCompletion", "HasErrors": true, "OneApiErrors": errors});
        let whole = frames(&json!([[1]]), &done);
        assert_eq!(rows(&whole).unwrap()[0]["a"], 1);
        let partial = frames(&json!([[1], {"OneApiErrors": errors}]), &done);
        for body in [frames(&json!([[1]]), &failed), partial] {
            let read = rows(&body);
            assert!(matches!(read, Err(TargetError::Refused(why)) if why.contains("too large")));
        }
        for body in [&whole[..whole.len() - 9], &frames(&json!([[1]]), &json!({}))] {
            assert!(matches!(rows(body), Err(TargetError::Lost(_))));
        }
    }

    #[test]
    fn an_error_is_retried_unless_it_is_permanent() {
        let is_retried =
            |status, body: &str| matches!(failure(status, body.as_bytes()), TargetError::Lost(_));
        assert!(is_retried(429, "") && is_retried(503, "<html>") && !is_retried(403, "[]"));
        assert!(is_retried(400, r#"{"error": {"@permanent": false}}"#));
        assert!(!is_retried(520, r#"{"error": {"@permanent": true}}"#));
    }

    #[test]
    fn a_script_fails_with_any_of_its_commands() {
        let columns = json!([{"ColumnName": "Result"}, {"ColumnName": "Reason"}]);
        let reply = |rows| json!({"Tables": [{"Columns": columns, "Rows": rows}]}).to_string();
        assert!(outcome(reply(json!([["Completed", ""]])).as_bytes()).is_ok());
        let failed = outcome(reply(json!([["Completed", ""], ["Failed", "no right"]])).as_bytes());
        assert!(failed.unwrap_err().to_string().contains("no right"));
        assert!(outcome(b"7").is_err());
    }
}
