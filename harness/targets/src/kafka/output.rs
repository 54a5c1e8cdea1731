//! The records of an `output=` topic, which has all of a pipeline's tables and tells them by their keys.

use dwellbench_target::{Object, RowReader};

use crate::results::{Entry, Results};

pub fn add_record(
    results: &mut Results,
    reader: &mut RowReader,
    json: &[u8],
) -> Result<(), String> {
    let row: Object = serde_json::from_slice(json).map_err(|_| "it is no JSON object")?;
    let Some(id) = reader.device(&row)? else { return Ok(()) };
    let entry = if reader.cell(&row, "changed_at").is_some() {
        let change = reader.change(id.clone(), &row)?;
        if reader.is_retracted(&row) { Entry::Retraction(change) } else { Entry::Change(change) }
    } else if reader.cell(&row, "bin").is_some() {
        Entry::Bin(reader.bin(id.clone(), &row)?)
    } else {
        let advice = |why| format!("{why}, and neither changed_at nor bin");
        Entry::Current(reader.current(id.clone(), &row).map_err(advice)?)
    };
    results.update(id, entry);
    Ok(())
}

#[cfg(test)]
mod tests {
    use dwellbench_target::{Answers, Dialect, Layer};

    use super::*;

    #[test]
    fn records_fold_into_tables() {
        let dialect = Dialect::tagged("changed_at:Since".parse().unwrap());
        let (mut results, mut reader) = (Results::default(), RowReader::new(&dialect));
        let mut add = |fields: &str| {
            let json = format!(r#"{{"DeviceId": "a{}", {fields}}}"#, dialect.tag);
            add_record(&mut results, &mut reader, json.as_bytes())
        };
        for fields in [
            r#""since": 20, "status": "OFF", "previousStatus": "ON""#,
            r#""since": 10, "status": "ON""#,
            r#""since": "1970-01-01T00:00:10Z", "status": "ON", "previous_status": null"#,
            r#""since": 20, "status": "OFF", "previousStatus": "ON", "retracted": true"#,
            r#""bin": 0, "count": 1, "mean": 1, "min": 1, "max": 1"#,
            r#""bin": 0, "count": 2.0, "mean": 2, "min": 1, "max": 3"#,
        ] {
            add(fields).unwrap();
        }
        assert!(add(r#""since": "soon", "status": "ON""#).unwrap_err().contains("Since"));
        add_record(
            &mut results,
            &mut reader,
            br#"{"device_id": "real", "since": 5, "status": "ON"}"#,
        )
        .unwrap();

        let changes: Vec<_> =
            results.changes().into_iter().map(|it| (it.device_id, it.status)).collect();
        assert_eq!(changes, [("a".to_owned(), "ON".to_owned())]);
        let Answers { rollup, current, .. } = results.answers(&["a".to_owned()], &[Layer::Rollup]);
        assert_eq!((rollup.unwrap()[0].count, current), (2, None));
    }
}
