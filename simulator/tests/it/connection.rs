//! Outages, storms, and what devices do about them.

use dwellbench_proto::Span;
use dwellbench_simulator::Fleet;

use crate::support::{
    assert_about, assert_near, count, counts, fleet, histories, percentile, rows, sent,
};

/// 100 devices that read exactly every 10 s, and are cut off from minute 10 to minute 30.
fn stormy(more: &str) -> Fleet {
    fleet(&format!(
        "group = [{{ jitter = 0 }}]\nnoise.storms = {{ at = '10m', lasts = '20m' }}\n{more}"
    ))
}

#[test]
fn outages_follow_their_settings() {
    let fleet = fleet(
        "fleet = { devices = 400, gateway_size = 1, duration = '2d' }\ngroup = [{ interval = '1d' }]
        noise.outages = { gateways = 0.5, every = '2h', lasts = { median = '1m', p99 = '5m' } }",
    );
    let failing = (0..400).filter(|index| fleet.outages(*index).next().is_some()).count();
    assert_about(failing as u64, 200.0);
    let outages: Vec<_> = (0..400).flat_map(|index| fleet.outages(index)).collect();
    assert_about(outages.len() as u64, failing as f64 * 24.0);
    assert_near(
        percentile(outages.iter().map(|down| down.end.since(down.start).as_secs_f64()), 50),
        60.0,
        0.05,
    );
    assert_eq!(counts(&fleet).outages, outages.len() as u64);
}

#[test]
fn an_outage_silences_every_device_of_its_gateway() {
    let fleet = fleet(
        "noise.outages.every = '10m'\nnoise.storms.every = '15m'\nnoise.reconnect_resends = {}
        noise.resends = { probability = 0.3, gap = { median = '5m', p99 = '1h' } }",
    );
    assert!(fleet.outages(0).eq(fleet.outages(19)));
    assert!(fleet.outages(19).ne(fleet.outages(20)));
    for history in histories(&fleet) {
        let outages: Vec<_> = history.outages().collect();
        assert!(!outages.is_empty() && outages.windows(2).all(|pair| pair[0].end < pair[1].start));
        assert!(
            sent(&history)
                .iter()
                .all(|row| !outages.iter().any(|down| down.contains(&row.arrival)))
        );
    }
}

#[test]
fn storms_recur_and_hit_their_share_of_gateways() {
    let fleet = fleet(
        "fleet = { devices = 1000, gateway_size = 1 }
        noise.storms = { at = '5m', lasts = '1m', every = '20m', gateways = 0.3 }",
    );
    let storm = |minute| {
        fleet.start() + Span::from_mins(minute)..fleet.start() + Span::from_mins(minute + 1)
    };
    let hit: Vec<_> = (0..1000).filter(|index| fleet.outages(*index).next().is_some()).collect();
    assert_about(hit.len() as u64, 300.0);
    assert!(hit.iter().all(|index| fleet.outages(*index).eq([5, 25, 45].map(storm))));
}

#[test]
fn a_buffer_drains_in_order_at_its_rate_after_a_back_off() {
    let fleet = stormy("fleet.buffer = { drain_rate = 4, max_backoff = '40s' }");
    let back = fleet.start() + Span::from_mins(30);
    let mut backoffs = Vec::new();
    for history in histories(&fleet) {
        let rows = sent(&history);
        assert!(rows.len() == 360 && rows.is_sorted_by_key(|row| row.true_time));
        let late: Vec<_> = rows.iter().filter(|row| row.lateness() > 0.0).collect();
        assert_eq!(history.noise_counts().buffered_rows, late.len() as u64);
        assert!(
            late.windows(2).all(|pair| pair[1].arrival == pair[0].arrival + Span::from_millis(250))
        );
        backoffs.push(late[0].arrival.since(back).as_secs_f64());
    }
    assert_near(percentile(backoffs.clone(), 50), 20.0, 0.3);
    assert_near(percentile(backoffs, 100), 38.0, 0.06);
}

#[test]
fn a_full_buffer_drops_its_oldest_rows() {
    let fleet = stormy(
        "fleet.buffer = { rows = 30, backoff = '1ms', max_backoff = '1ms', drain_rate = 1e6 }",
    );
    let rows = rows(&fleet);
    assert_eq!((rows.len(), counts(&fleet).overflowed_rows), (100 * 270, 100 * 90));
    assert!(rows.iter().all(|row| row.lateness() < 301.0));
}

#[test]
fn rows_expire_in_the_buffer() {
    let fleet = stormy("fleet.buffer.expiry = '5m'");
    let rows = rows(&fleet);
    assert_near(percentile(rows.iter().map(crate::support::Sent::lateness), 100), 299.0, 0.004);
    assert_eq!(counts(&fleet).expired_rows, 36_000 - rows.len() as u64);
}

#[test]
fn a_reconnect_sends_again_what_was_not_acked() {
    for (in_flight, copies) in [(20, 6), (4, 4)] {
        let fleet = stormy(&format!(
            "noise.reconnect_resends = {{ unacked = '1m', in_flight = {in_flight}, new_timestamp = 1 }}"
        ));
        let rows = rows(&fleet);
        let cut = fleet.start() + Span::from_mins(10);
        let resent = count(&rows, |row| row.true_time < cut && row.clock_error() > 1200.0);
        assert_eq!((resent, rows.len() as u64), (100 * copies, 36_000 + resent));
        assert_eq!(counts(&fleet).reconnect_resends, resent);
    }
}
