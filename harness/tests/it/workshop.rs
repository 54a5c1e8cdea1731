//! A small export with a known truth, which the simulator did not make.

use std::collections::BTreeMap;
use std::fmt::Write;

use dwellbench_proto::FleetTime;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::support::{Finished, Sandbox};

pub const DEVICES: usize = 12;
pub const DAYS: i64 = 4;
/// This is 2026-03-04, in milliseconds like every time here.
const START: i64 = 1_772_582_400_000;
const END: i64 = START + DAYS * 86_400_000;
pub const FEW_FALSE: &str = "at most 1 false FAULT per device-day";
pub const FEW_MISSED: &str = "at most 45% of FAULTs missed";

pub type Line = BTreeMap<String, String>;

/// A FAULT that a device reported. The device is RUNNING at all other times.
#[derive(Clone, Copy)]
pub struct Fault {
    pub device: usize,
    pub start: i64,
    pub length: i64,
    pub is_real: bool,
}

pub struct Workshop {
    pub sandbox: Sandbox,
    pub faults: Vec<Fault>,
}

pub fn time(millis: i64) -> String {
    FleetTime(millis * 1000).to_string()
}

/// The ids are numbers with leading zeros, which a spreadsheet drops.
pub fn id(device: usize) -> String {
    format!("{device:04}")
}

/// Some clocks are minutes off.
fn clock_ahead(device: usize) -> i64 {
    [0, 250, -20_000, 170_000][device % 4]
}

impl Workshop {
    /// Blips of a few seconds are false, and breakdowns of 10 to 40 minutes are real.
    pub fn with_a_clear_gap() -> Self {
        Self::new(&[(0.7, 2..8, false), (0.3, 600..2400, true)])
    }

    /// Between those, sensors stick for up to 50 s, and real jams last a little longer.
    pub fn with_jams() -> Self {
        let between = [(0.2, 22..50, false), (0.15, 40..110, true)];
        Self::new(&[&between[..], &[(0.45, 2..8, false), (0.2, 600..2400, true)]].concat())
    }

    /// Each kind of FAULT has its share, its length in seconds and whether it is real.
    fn new(kinds: &[(f64, std::ops::Range<i64>, bool)]) -> Self {
        let (mut random, mut faults) = (Xoshiro256PlusPlus::seed_from_u64(1), Vec::new());
        for device in 0..DEVICES {
            let mut start = START + random.random_range(600_000..7_200_000);
            while start < END - 3 * 3_600_000 {
                let mut left = random.random::<f64>();
                let chosen = kinds.iter().find(|(share, ..)| {
                    left -= share;
                    left < 0.0
                });
                let (_, seconds, is_real) = chosen.unwrap_or(&kinds[0]).clone();
                let length = random.random_range(seconds.start * 1000..seconds.end * 1000);
                faults.push(Fault { device, start, length, is_real });
                start += length + random.random_range(600_000..7_200_000);
            }
        }
        let workshop = Self { sandbox: Sandbox::new(), faults };
        workshop.write_files();
        workshop
    }

    fn write_files(&self) {
        let changes = |real_only: bool| {
            let faults = self.faults.iter().filter(move |fault| fault.is_real || !real_only);
            let both = faults.flat_map(|fault| {
                let end = fault.start + fault.length;
                [(fault.start, fault.device, "FAULT"), (end, fault.device, "RUNNING")]
            });
            let ends = (0..DEVICES).flat_map(|at| [START, END].map(|time| (time, at, "RUNNING")));
            let mut changes: Vec<_> = both.chain(ends).collect();
            changes.sort_unstable();
            changes
        };
        let mut export = "event_id,device_id,timestamp,arrival,status,value\n".to_owned();
        for (row, (at, device, status)) in changes(false).into_iter().enumerate() {
            let (stamp, arrival) = (time(at + clock_ahead(device)), time(at + 100));
            writeln!(export, "e{row},{},{stamp},{arrival},{status},{}", id(device), row % 7)
                .unwrap();
        }
        let mut truth = "device_id,started_at,status\n".to_owned();
        for (at, device, status) in changes(true) {
            writeln!(truth, "{},{},{status}", id(device), time(at)).unwrap();
        }
        self.sandbox.write("export.csv", export);
        self.sandbox.write("truth.csv", truth);
    }

    /// Returns the false FAULTs per device-day and the share of real ones missed, at this dwell.
    pub fn truth(&self, dwell_s: f64) -> (f64, f64) {
        let count = |is_real, is_reported| {
            let lasts = |fault: &Fault| fault.length as f64 >= dwell_s * 1000.0;
            let fits = |fault: &&Fault| fault.is_real == is_real && lasts(fault) == is_reported;
            self.faults.iter().filter(fits).count() as f64
        };
        let device_days = DEVICES as f64 * (DAYS as f64 - 15.0 / 1440.0);
        let missed = count(true, false);
        (count(false, true) / device_days, missed / (missed + count(true, true)))
    }

    /// Fills in the column `real` of a file that `label` wrote.
    pub fn answer(&self, name: &str) {
        let mut lines = self.lines(name);
        for line in &mut lines {
            let is_flap = self.faults.iter().filter(|fault| !fault.is_real).any(|fault| {
                line["device_id"] == id(fault.device)
                    && line["started_at"] == time(fault.start + clock_ahead(fault.device))
            });
            line.insert("real".into(), if is_flap { "no" } else { "yes" }.into());
        }
        self.write_lines(name, &lines, b',');
    }

    pub fn lines(&self, name: &str) -> Vec<Line> {
        let text = self.sandbox.read(name);
        csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
    }

    pub fn write_lines(&self, name: &str, lines: &[Line], delimiter: u8) {
        let mut builder = csv::WriterBuilder::new();
        let mut csv = builder.delimiter(delimiter).from_path(self.sandbox.path(name)).unwrap();
        csv.write_record(lines[0].keys()).unwrap();
        for line in lines {
            csv.write_record(line.values()).unwrap();
        }
    }

    /// Sweeps the export into the folder `out`, and insists on the exit status and on lines that fit.
    #[track_caller]
    pub fn sweep(&self, status: i32, options: &str, goals: &[&str]) -> Finished {
        let mut command = self.sandbox.command(&format!("sweep export.csv --out out {options}"));
        command.args(goals.iter().flat_map(|goal| ["--goal", goal]));
        let mut finished = Finished::from(command.output().unwrap()).with(status);
        let shown = &finished.stdout;
        assert!(shown.lines().all(|line| line.chars().count() <= 100), "{shown}");
        finished.stdout = shown.split_whitespace().collect::<Vec<_>>().join(" ");
        finished
    }

    /// Returns the lines of `estimates.csv` for FAULT.
    pub fn estimates(&self) -> Vec<Line> {
        self.lines("out/estimates.csv").into_iter().filter(|it| it["status"] == "FAULT").collect()
    }

    /// Insists that every range of FAULT holds the truth.
    #[track_caller]
    pub fn assert_ranges_hold(&self) {
        for line in self.estimates() {
            let (falses, missed) = self.truth(number(&line, "min_dwell_s"));
            for (figure, truth) in [("false", falses), ("miss", missed)] {
                let [low, high] =
                    ["low", "high"].map(|end| number(&line, &format!("{figure}_{end}")));
                assert!(
                    low * 0.999 <= truth && truth <= high * 1.001,
                    "{figure} {truth}: {line:?}"
                );
            }
        }
    }

    /// Insists that the recommended dwell really meets [`FEW_FALSE`] and [`FEW_MISSED`].
    #[track_caller]
    pub fn assert_pick_holds(&self) {
        let result = self.sandbox.json("out/result.json");
        let dwell = result["recommendation"]["pick"]["min_dwell"].as_str().unwrap();
        let (falses, missed) =
            self.truth(dwell.parse::<dwellbench_proto::Span>().unwrap().as_secs_f64());
        assert!(falses <= 1.0 && missed <= 0.45, "{dwell}: {falses} {missed}");
    }
}

pub fn number(line: &Line, name: &str) -> f64 {
    line[name].parse().unwrap_or_else(|_| panic!("{name} is no number: {line:?}"))
}

#[track_caller]
pub fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is not in:\n{text}");
    }
}
