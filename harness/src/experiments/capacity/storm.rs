//! What devices send after an outage, worked out from their buffers' settings.

use dwellbench_proto::Span;
use dwellbench_simulator::BufferSettings;

/// All in rows and seconds.
#[derive(Clone, Copy, Debug)]
pub struct Storm {
    /// What waits in the buffers when the outage ends.
    pub backlog: f64,
    /// What they dropped, being full or too old.
    pub dropped: f64,
    /// How much faster than usual rows arrive at most.
    pub surge_per_s: f64,
    /// Until the last buffer is empty, if the pipeline takes all that comes. None for never.
    pub drain_s: Option<f64>,
}

impl Storm {
    /// So many `devices`, which each make `rows_per_s`, were cut off for `outage`.
    pub fn after(outage: Span, devices: f64, rows_per_s: f64, buffer: &BufferSettings) -> Self {
        // Devices come back at random points of their last wait, which doubled up to its limit.
        let spread_s = buffer.max_backoff.min(outage.max(buffer.backoff)).as_secs_f64();
        let made = (outage.as_secs_f64() + spread_s / 2.0) * rows_per_s;
        let held = made.min(buffer.expiry.as_secs_f64() * rows_per_s).min(buffer.rows.into());
        // New rows queue behind the old, so a buffer empties at the difference of the two rates.
        let gain_per_s = (buffer.drain_rate - rows_per_s).max(0.0);
        let emptying_s = if held > 0.0 { held / gain_per_s } else { 0.0 };
        Self {
            backlog: devices * held,
            dropped: devices * (made - held),
            surge_per_s: devices * gain_per_s * (emptying_s / spread_s).min(1.0),
            drain_s: emptying_s.is_finite().then_some(spread_s + emptying_s),
        }
    }
}

#[cfg(test)]
mod tests {
    use dwellbench_simulator::{Fleet, FleetSettings, Noise};

    use super::*;

    const DEVICES: u32 = 1000;
    /// The default group reports every 10 s.
    const ROWS_PER_S: f64 = 0.1;
    const STEP: Span = Span::from_secs(10);

    /// The rows beyond the usual in each step after an outage of the whole fleet.
    fn simulated_surplus(outage: Span, buffer: &BufferSettings) -> Vec<f64> {
        let noise: Noise =
            toml::from_str(&format!("storms = {{ at = '1m', lasts = '{outage}' }}")).unwrap();
        let duration = Span::from_secs_f64(outage.as_secs_f64() + 600.0);
        let buffer = buffer.clone();
        let settings = FleetSettings { devices: DEVICES, duration, buffer, ..Default::default() };
        let fleet = Fleet::new(&settings, &[], &noise).unwrap();
        let mut stream = fleet.stream(0..DEVICES);
        let mut until = fleet.start() + Span::from_mins(1) + outage;
        let mut rows_until = |until| {
            let mut rows = 0;
            while stream.clock() < until {
                rows += stream.next_batch(until, 4096).len();
            }
            rows as f64
        };
        rows_until(until);
        let step = |_| {
            until = until + STEP;
            rows_until(until) - f64::from(DEVICES) * ROWS_PER_S * STEP.as_secs_f64()
        };
        (0..50).map(step).collect()
    }

    #[test]
    fn the_storm_is_the_one_that_the_simulator_makes() {
        let slow = BufferSettings { drain_rate: 3.0, ..BufferSettings::default() };
        let small = BufferSettings { rows: 200, ..BufferSettings::default() };
        for (minutes, buffer) in [(30, BufferSettings::default()), (150, slow), (60, small)] {
            let outage = Span::from_mins(minutes);
            let storm = Storm::after(outage, DEVICES.into(), ROWS_PER_S, &buffer);
            let surplus = simulated_surplus(outage, &buffer);
            let peak = surplus.iter().copied().fold(0.0, f64::max) / STEP.as_secs_f64();
            let busy = surplus.iter().rposition(|rows| *rows > 200.0).unwrap() + 1;
            for (planned, simulated) in [
                (storm.backlog, surplus.iter().sum()),
                (storm.surge_per_s, peak),
                (storm.drain_s.unwrap(), busy as f64 * STEP.as_secs_f64()),
            ] {
                let error = (planned / simulated - 1.0).abs();
                assert!(error < 0.2, "{planned} for {simulated}, {outage}");
            }
        }
    }

    #[test]
    fn a_buffer_that_fills_faster_than_it_drains_never_empties() {
        let storm = Storm::after(Span::from_hours(1), 10.0, 25.0, &BufferSettings::default());
        assert_eq!((storm.drain_s, storm.surge_per_s), (None, 0.0));
    }
}
