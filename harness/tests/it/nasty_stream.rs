//! Random rows and settings that crowd every edge of the rules.

use dwellbench_proto::{Damping, DedupKey, FleetTime, Pipeline, Retention, Rules, Span, pb};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

const STATUSES: [&str; 10] = [
    "ON",
    "OFF",
    "FAULT",
    " on\u{a0}",
    "\u{3000}Off\t",
    "",
    " ",
    "heartbeat ",
    "straße",
    "STRASSE",
];
const KINDS: [&str; 7] =
    ["telemetry", " Telemetry\u{2003}", "\n", "ALARM", "calibration", "İ", "ping"];
const SENSORS: [&str; 4] = ["t", "", " t", "température"];
const VALUES: [f64; 11] =
    [0.25, -2.25, -0.04, 0.0, 1e307, -1e307, f64::MAX, f64::INFINITY, f64::NAN, 5e-324, 1e17];
const EXTREME_TIMES: [i64; 6] = [i64::MIN + 1, i64::MIN / 2, -1, 0, i64::MAX - 1, i64::MAX];

/// Times move in whole ticks, and every setting is a few ticks, so that ties and edges are common.
pub struct NastyStream {
    pub random: Xoshiro256PlusPlus,
    pub time: FleetTime,
    /// Each of the five lowest bits switches on one further rule.
    pub further: u64,
    tick: i64,
    devices: usize,
    /// The chance of each oddity in a row.
    oddity: f64,
    /// The chance that a device's status changes.
    unrest: f64,
    /// How many rows back a reused id comes from, and how many ticks a row is late.
    reach: i64,
    rows: i64,
    statuses: Vec<String>,
}

impl NastyStream {
    pub fn new(seed: u64, devices: usize) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let origins =
            [0, 1_767_254_400_000_000, -5_000_000_000, i64::MIN / 8 * 7, i64::MAX / 8 * 7];
        Self {
            time: FleetTime(pick(&mut random, &origins)),
            tick: pick(&mut random, &[1, 1000, 1_000_000, 999_999_937, 86_400_000_000]),
            oddity: pick(&mut random, &[0.002, 0.05, 0.2]),
            unrest: pick(&mut random, &[0.03, 0.2, 0.7]),
            reach: pick(&mut random, &[3, 12, 400]),
            rows: 0,
            further: if seed.is_multiple_of(2) { 0 } else { seed / 2 },
            statuses: vec!["ON".to_owned(); devices],
            devices,
            random,
        }
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        pick(&mut self.random, choices)
    }

    /// One of so many ticks, or a microsecond to either side.
    pub fn span(&mut self, ticks: &[i64]) -> Span {
        let micros = self.pick(ticks).saturating_mul(self.tick);
        let off = if micros == i64::MAX { 0 } else { self.pick(&[0, 0, 0, 1, -1]) };
        Span::from_micros(micros + off)
    }

    pub fn dwell(&mut self) -> Span {
        self.span(&[0, 0, 1, 2, 3, 5, 20, i64::MAX])
    }

    pub fn pipeline(&mut self, retention_ticks: &[i64]) -> Pipeline {
        let mut pipeline = Pipeline {
            lookback: self.span(&[0, 1, 4, 30, 500, i64::MAX]),
            min_dwell: self.dwell(),
            min_dwell_by_prefix: [("dév-1".to_owned(), self.dwell())].into(),
            future_limit: self.span(&[0, 2, 10, i64::MAX]),
            bin: self.span(&[1, 3, 60, i64::MAX]).max(Span::from_micros(1)),
            retention: Retention {
                rollup: self.span(retention_ticks),
                changes: self.span(retention_ticks),
                ..Retention::default()
            },
            ..Pipeline::default()
        };
        if self.random.random_bool(0.2) {
            pipeline.ignored_statuses = vec![" Straße".to_owned()];
            pipeline.alarm_kinds.push("İ ".to_owned());
            pipeline.telemetry_kinds.push("PING".to_owned());
        }
        pipeline.rules = self.rules(self.further);
        if self.further > 0 {
            for prefix in ["dév-1", "dév-10", "dév-2"] {
                let own = self.random.random::<u64>() & self.random.random::<u64>();
                pipeline.rules_by_prefix.insert(prefix.to_owned(), self.rules(own));
            }
        }
        pipeline
    }

    /// Sets the rules whose bits are set.
    pub fn rules(&mut self, bits: u64) -> Rules {
        let (mut rules, is_set) = (Rules::default(), |bit: u8| bits >> bit & 1 == 1);
        for status in ["on ", "FAULT", "never sent"].into_iter().filter(|_| is_set(0)) {
            rules.status_dwell.insert(status.to_owned(), self.dwell());
        }
        rules.damping = is_set(1).then(|| {
            let (above, window) = (self.pick(&[0, 1, 2, 6]), self.span(&[0, 3, 10, 60, i64::MAX]));
            Damping::new(above, window, self.dwell())
        });
        let limits = ["ON>0,OFF<0", "FAULT>60,ON<-60", "t:FAULT>95.05,OFF<80"];
        rules.status_from = is_set(2).then(|| self.pick(&limits).parse().expect("a rule"));
        rules.dedup_key = is_set(3).then(|| self.pick(&DedupKey::ALL[1..]));
        rules.decimals =
            is_set(4).then(|| self.pick(&["0", "2", "15", "none"]).parse().expect("decimals"));
        rules
    }

    /// The next row, and the index of the device that sends it.
    pub fn row(&mut self) -> (usize, pb::Row) {
        self.rows += 1;
        if self.random.random_ratio(1, self.devices.try_into().expect("few devices")) {
            let ticks: &[i64] = if self.odd() { &[0, 1, 7, 40] } else { &[0, 1, 1, 2] };
            self.time.0 += self.pick(ticks) * self.tick;
        }
        let device = self.random.random_range(0..self.devices);
        if self.random.random_bool(self.unrest) {
            self.statuses[device] = self.status();
        }
        let row = pb::Row {
            event_id: self.event_id(),
            device_id: if self.rare() { String::new() } else { format!("dév-{device}") },
            timestamp_us: self.timestamp(),
            arrival_us: Some(
                self.time.0 - if self.odd() { self.span(&[1, 5]).micros() } else { 0 },
            ),
            kind: if self.odd() { self.pick(&KINDS) } else { "" }.to_owned(),
            status: self.statuses[device].clone(),
            sensor: if self.odd() { self.pick(&SENSORS) } else { "t" }.to_owned(),
            value: self.value(),
        };
        (device, row)
    }

    fn odd(&mut self) -> bool {
        self.random.random_bool(self.oddity)
    }

    fn rare(&mut self) -> bool {
        self.random.random_bool(self.oddity / 8.0)
    }

    fn status(&mut self) -> String {
        if self.odd() {
            return format!("code {}", self.random.random_range(0..1000));
        }
        let choices = self.pick(&[3, STATUSES.len()]);
        self.pick(&STATUSES[..choices]).to_owned()
    }

    fn event_id(&mut self) -> String {
        if self.rare() {
            return String::new();
        }
        let reused = self.random.random_bool(0.2);
        let back = if reused { self.random.random_range(1..=self.reach) } else { 0 };
        (self.rows - back).to_string()
    }

    fn timestamp(&mut self) -> Option<i64> {
        if self.rare() {
            return self.random.random_bool(0.7).then(|| self.pick(&EXTREME_TIMES));
        }
        let late =
            if self.odd() || self.odd() { self.random.random_range(-3..=self.reach) } else { 0 };
        let off = if self.odd() { self.pick(&[-1, 1]) } else { 0 };
        Some(self.time.0 - late * self.tick + off)
    }

    fn value(&mut self) -> Option<f64> {
        if self.odd() {
            return self.random.random_bool(0.8).then(|| self.pick(&VALUES));
        }
        Some(f64::from(self.random.random_range(-2000..2000)) / 20.0)
    }
}

fn pick<T: Copy>(random: &mut Xoshiro256PlusPlus, choices: &[T]) -> T {
    choices[random.random_range(0..choices.len())]
}
