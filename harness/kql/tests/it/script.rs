use dwellbench_kql::{NamePrefix, Options, script};
use dwellbench_proto::{Pipeline, Retention, Span};

#[track_caller]
fn assert_says(script: &str, text: &str) {
    assert!(script.contains(text), "no {text:?} in:\n{script}");
}

fn with_lookback(lookback: Span) -> String {
    script(&Pipeline { lookback, ..Pipeline::default() }, &Options::default())
}

#[test]
fn durations_are_exact_and_have_one_unit() {
    let durations = [("6h", "6h"), ("1h30m", "90m"), ("2.5s", "2500ms"), ("7us", "7microseconds")];
    for (given, written) in durations {
        assert_says(&with_lookback(given.parse().unwrap()), &format!("(lookback = {written})"));
    }
}

#[test]
fn a_lookback_of_zero_or_without_limit_needs_no_view_property() {
    let (zero, unlimited) = (with_lookback(Span::ZERO), with_lookback(Span::UNLIMITED));
    assert_says(&zero, "take_any(*) by device_id, event_id, arrival\n");
    assert_says(&unlimited, "take_any(*) by device_id, event_id\n");
    assert!(!zero.contains("(lookback") && !unlimited.contains("(lookback"));
}

#[test]
fn an_unlimited_dwell_fits_a_timespan() {
    let pipeline = Pipeline { min_dwell: Span::UNLIMITED, ..Pipeline::default() };
    assert_says(&script(&pipeline, &Options::default()), "dwell = 3660000d\n");
}

#[test]
fn the_longest_prefix_is_tried_first() {
    let dwells = [("pump-".into(), Span::from_mins(5)), ("pump-x-".into(), Span::ZERO)];
    let pipeline = Pipeline { min_dwell_by_prefix: dwells.into(), ..Pipeline::default() };
    let cases = "\"pump-x-\", 0s,\n        device_id startswith_cs \"pump-\", 5m,\n        2m)";
    assert_says(&script(&pipeline, &Options::default()), cases);
}

#[test]
fn listed_names_are_cleaned_and_stay_text() {
    let pipeline = Pipeline {
        ignored_statuses: vec![" ping ".into(), "a\"]);\n\n.drop```\\\u{2028}é".into()],
        alarm_kinds: vec!["Alert".into(), " ".into()],
        ..Pipeline::default()
    };
    let script = script(&pipeline, &Options::default());
    assert_says(&script, r#"["PING", "A\"]);\u000a\u000a.DROP\u0060\u0060\u0060\\\u2028É"]"#);
    assert_says(&script, r#"alarm_kinds = dynamic(["alert", "telemetry"]);"#);
}

#[test]
fn short_retention_starves_neither_views_nor_the_lookback() {
    let lookback = Span::from_hours(72);
    let pipeline =
        Pipeline { lookback, retention: Retention::of(Span::ZERO), ..Pipeline::default() };
    let options =
        Options { raw_retention: Span::ZERO, hot_cache: Span::ZERO, ..Options::default() };
    let script = script(&pipeline, &options);
    assert_says(&script, "table Raw policy retention softdelete = 0s");
    assert_says(&script, "table Telemetry policy retention softdelete = 1d");
    assert_says(&script, "view Kept policy retention softdelete = 3d");
    assert_says(&script, "view Kept policy caching hot = 3d");
    assert_says(&script, "view Current policy retention softdelete = 36500d");
}

#[test]
fn a_name_is_quoted_only_where_it_must_be() {
    for (prefix, name) in [("Plant_", "Plant_Raw"), ("a-b.", "['a-b.Raw']"), ("7", "['7Raw']")] {
        let options = Options { prefix: prefix.parse().unwrap(), ..Options::default() };
        let script = script(&Pipeline::default(), &options);
        assert_says(&script, &format!(".create-merge table {name} ("));
        assert_says(&script, &format!("\"Source\": \"{prefix}Raw\""));
    }
}

#[test]
fn a_prefix_that_kusto_would_refuse_is_refused() {
    let long = "a".repeat(1001);
    let refused = [("a']", "'\\''"), ("a\nb", "'\\n'"), ("__a", "underscores"), (&long, "1000")];
    for (prefix, cause) in refused {
        assert_says(&prefix.parse::<NamePrefix>().unwrap_err().to_string(), cause);
    }
}

#[test]
fn bins_that_do_not_divide_a_day_start_from_1970() {
    let pipeline = Pipeline { bin: Span::from_mins(7), ..Pipeline::default() };
    let script = script(&pipeline, &Options::default());
    assert_says(&script, "bin_at(timestamp, 7m, datetime(1970-01-01))");
}
