//! What a scenario may say, and what it is told when it says something else.

use dwellbench_proto::FleetTime;
use dwellbench_simulator::Start;

use crate::scenario::Scenario;
use crate::support::{fleet, rows};

fn refusal(text: &str) -> String {
    match toml::from_str::<Scenario>(text) {
        Ok(scenario) => scenario.fleet().expect_err(text).to_string(),
        Err(error) => error.message().to_owned(),
    }
}

#[test]
fn a_bad_setting_is_refused_with_its_place_and_the_fix() {
    for (text, expected) in [
        ("fleet.devices = 0", "fleet.devices: 0 is out of range; write a value from 1 to"),
        ("fleet.devices = 4_000_000_000", "from 1 to 10000000"),
        ("fleet.duration = 'unlimited'", "fleet.duration: unlimited is out of range"),
        ("fleet.duration = 90", "has no unit"),
        ("fleet.gateway_size = 0", "fleet.gateway_size"),
        ("fleet.start = 9000-01-01", "fleet.start"),
        ("fleet.buffer.drain_rate = nan", "fleet.buffer.drain_rate"),
        ("noise.resend = {}", "unknown field `resend`"),
        ("noise.loss.probability = 2", "for 2% write 0.02"),
        ("noise.loss.probability = -0.1", "from 0 to 1"),
        ("noise.heartbeats.every = 0", "noise.heartbeats.every: 0s is too short"),
        ("noise.delay.lasts = 5", "a table such as { median"),
        (
            "noise.delay.lasts = { median = '2s', p99 = '1s' }",
            "noise.delay.lasts.p99: p99 is below",
        ),
        ("noise.dirty_rows = { case = 0.6, padding = 0.6 }", "add up to 1"),
        ("group = [{ interval = 0 }]", "group[0].interval: 0s is too short"),
        ("group = [{}, {}]", "group[1].name: two groups"),
        ("group = [{ name = 'a-b' }]", "only letters"),
        ("group = [{ share = 0 }]", "share above 0"),
        ("group = [{ states.idle.lasts.median = '1m' }]", "write \"IDLE\""),
        (
            "group = [{ sensors.t.levels.RUNING = 1 }]",
            "levels.RUNING: unknown state RUNING; did you mean RUNNING?",
        ),
        (
            "group = [{ states.A = { lasts.median = '1m', next.Z = 1 } }]",
            "group[0].states.A.next.Z: unknown state",
        ),
        ("group = [{ states.A = { lasts.median = '1m', next.A = 1 } }]", "cannot follow itself"),
        ("fleet.duration = '1000d'\ngroup = [{ interval = '1s' }]", "shorten the duration"),
        (
            "fleet.duration = '100d'\ngroup = [{ on_change = true }]
            noise.flaps = { sustained_lasts.median = '10d', flip_lasts.median = '1ms' }",
            "shorten the duration",
        ),
    ] {
        let message = refusal(text);
        assert!(message.contains(expected), "{text}: {message}");
    }
}

#[test]
fn a_start_may_be_quoted_or_not() {
    let start =
        |text| toml::from_str::<Scenario>(&format!("fleet.start = {text}")).unwrap().fleet.start;
    for text in [
        "1970-01-02T00:00:00Z",
        "'1970-01-02T00:00:00Z'",
        "1970-01-02 01:00:00+01:00",
        "1970-01-02",
    ] {
        assert_eq!(start(text), Start::At(FleetTime(86_400_000_000)), "{text}");
    }
    assert_eq!(start("'now'"), Start::Now);
}

#[test]
fn extreme_settings_neither_panic_nor_spin() {
    let forever = "{ median = 'unlimited' }";
    let wild = "{ median = '1ms', p99 = 'unlimited' }";
    for text in [
        format!(
            "noise.outages = {{ every = '1m', lasts = {forever} }}\nnoise.reconnect_resends.unacked = 'unlimited'"
        ),
        format!(
            "noise.outages = {{ every = '1s', lasts = {wild} }}\nfleet.buffer.max_backoff = 'unlimited'"
        ),
        format!(
            "noise.storms.lasts = 'unlimited'\nnoise.resends = {{ probability = 1, new_timestamp = 1, gap = {wild} }}"
        ),
        format!(
            "noise.delay.lasts = {wild}\nnoise.reordering = {{ probability = 1, lasts = {forever} }}"
        ),
        format!("noise.broken_clocks = {{ devices = 1, every = '1s', lasts = {forever} }}"),
        format!(
            "group = [{{ on_change = true, jitter = 1 }}]\nnoise.flaps = {{ noisy_share = 1, flip_lasts = {forever} }}"
        ),
        format!(
            "group = [{{ interval = 'unlimited', states.A.lasts = {wild}, sensors = {{}} }}]\nnoise.flaps = {{}}"
        ),
        "fleet.buffer.rows = 0\nnoise.storms.at = 0\nnoise.clocks.resync_every = 'unlimited'"
            .to_owned(),
        "fleet.duration = '1ms'\nfleet.start = 1970-01-01\nnoise.clocks.unsynchronised = 1"
            .to_owned(),
    ] {
        let fleet = fleet(&format!("fleet.devices = 10\n{text}"));
        let streamed = fleet.stream(0..10).next_batch(FleetTime::MAX, usize::MAX);
        assert_eq!(streamed.len(), rows(&fleet).len(), "{text}");
        assert!(fleet.rows_per_second().is_finite(), "{text}");
    }
}
