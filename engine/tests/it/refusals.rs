//! Bad input gets an error, changes nothing and leaves the engine serving.

use dwellbench_proto::{MAX_BATCH_BYTES, MAX_BATCH_ROWS, MAX_TEXT_BYTES, pb};
use tonic::Code;

use crate::support::{Engine, batch, columns, row};

fn texts(utf8: &[u8], ends: [u32; 2]) -> pb::Texts {
    pb::Texts {
        utf8: utf8.to_vec().into(),
        ends: ends.iter().flat_map(|end| end.to_le_bytes()).collect(),
    }
}

#[tokio::test]
async fn a_malformed_batch_changes_nothing() {
    let good = columns(&[row("a", 0, "ON"), row("b", 0, "ON")]);
    let with_ids = |utf8, ends| pb::Columns { event_ids: Some(texts(utf8, ends)), ..good.clone() };
    let stray_code =
        pb::Labels { dictionary: vec!["ON".to_owned()], codes: vec![0, 0, 1, 0].into() };
    let huge = vec![b'x'; MAX_BATCH_BYTES];
    let bad = [
        (pb::Columns { values: good.values.slice(..8), ..good.clone() }, "values has 8 bytes"),
        (pb::Columns { device_ids: None, ..good.clone() }, "device_ids has 0 bytes"),
        (pb::Columns { statuses: Some(stray_code), ..good.clone() }, "has the code 1"),
        (pb::Columns { rows: u32::MAX, ..good.clone() }, "the limit is 65536"),
        (with_ids(b"abc", [4, 3]), "do not rise"),
        (with_ids(b"abc", [1, 9]), "do not rise"),
        (with_ids(b"a\xff", [1, 2]), "not UTF-8"),
        (with_ids("é".as_bytes(), [1, 2]), "not UTF-8"),
        (columns(&[row(&"x".repeat(MAX_TEXT_BYTES + 1), 0, "ON")]), "more than 4096 bytes"),
        (with_ids(&huge, [1, 2]), "too large"),
    ];
    let mut engine = Engine::start().await;
    for (columns, cause) in bad {
        let refusal = engine
            .ingest(vec![batch(1, 999, columns), batch(1, 999, good.clone())])
            .await
            .unwrap_err();
        assert!(refusal.message().contains(cause), "{cause}: {refusal}");
    }

    assert!(!engine.ingest(vec![batch(1, 5, good)]).await.unwrap()[0].repeat);
    let stats = engine.stats().await;
    assert_eq!(
        (stats.counts.unwrap().kept, stats.raised_rows, stats.now_us),
        (2, 0, Some(5_000_000))
    );
}

#[tokio::test]
async fn too_many_plain_rows_are_refused() {
    let rows = vec![pb::Row::default(); MAX_BATCH_ROWS + 1];
    let refusal = Engine::start().await.try_send(pb::Envelope::default(), rows).await.unwrap_err();
    assert_eq!(refusal.code(), Code::InvalidArgument);
}

#[tokio::test]
async fn impossible_settings_are_refused_by_name() {
    let mut engine = Engine::start().await;
    let default = pb::Pipeline::default;
    let bad = [
        (pb::Pipeline { bin_us: Some(0), ..default() }, 1, "bin must be longer than 0"),
        (pb::Pipeline { lookback_us: Some(-1), ..default() }, 1, "lookback must not be negative"),
        (default(), u32::MAX, "256 shards"),
    ];
    for (pipeline, shards, cause) in bad {
        let refusal = engine.try_create("n", pipeline, shards).await.unwrap_err();
        assert!(refusal.message().contains(cause), "{cause}: {refusal}");
    }
}
